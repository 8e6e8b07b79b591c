"""Reads the task.toml that release e8795a9 wrote for a pytest or Criterion suite as today's."""

import re
from typing import Any

_PLUGIN = "waggle_calls.pytest_plugin"
_FLAGS = re.compile(r" --waggle-repeats \d+| --waggle-uncompared| --benchmark-disable")


def upgraded(spec: Any) -> Any:
    match spec:
        case {"run": {"command": str(command)} as run, "judge": {"benchmarks": list(names)} as judge} if (
            _PLUGIN in command
        ):
            plans = dict(zip(names, map(_plan, re.findall(rf"{_PLUGIN}.*", command)), strict=False))
            command = _FLAGS.sub("", command).replace(_PLUGIN, "waggle_suites.pytest_plugin")
            return {**spec, "run": {**run, "command": command}, "judge": {**judge, "plans": plans}}
        case {"metric": dict(metric), "judge": {"command": "python -m waggle_calls.criterion_report"} as judge}:
            plans = {name: {"iterations": 0, "compared": False} for name in judge.get("benchmarks", ())}
            judge = {key: value for key, value in judge.items() if key != "command"}
            metric = {**metric, "source": "reported_time", "report": "criterion"}
            return {**spec, "metric": metric, "judge": {**judge, "same_output": True, "plans": plans}}
    return spec


def _plan(flags: str) -> dict[str, object]:
    repeats = re.search(r"--waggle-repeats (\d+)", flags)
    return {"iterations": int(repeats[1]) if repeats else 1, "compared": "--waggle-uncompared" not in flags}

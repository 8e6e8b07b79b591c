"""Sets the gain of `waggle optimize` beside that of an expert's real commit.

    python -m benchmarks.experts FOLDER [FLAG]...

Each folder in FOLDER is a clone whose HEAD is the expert's commit. Beside it, NAME.py is the workload, and NAME.toml
may give `flags` for both `optimize` and `prove`, and `expert = false` to start from HEAD itself. The agents get only
the parent's files and the workload, with no history. Every FLAG, such as the model and the swarm's size, goes to
`optimize`. The runs are kept in FOLDER/runs.
"""

import json
import shutil
import subprocess
import sys
import time
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmarks.bundled import WAGGLE
from evidence_board import events as ev
from evidence_board.disk.run_folder import RunFolder
from evidence_board.fold.dispatch import advance
from evidence_board.results.summary import summarize
from evidence_board.state.board import show_gain

_COMMAND = "python workload.py"
_FOR_A_RATIO = "10s"


def git(folder: Path, *words: str | Path, given: bytes | None = None) -> bytes:
    author = "-c", "user.name=Waggle", "-c", "user.email=waggle@example.com"
    return subprocess.run(["git", *author, *words], cwd=folder, input=given, check=True, capture_output=True).stdout


def without_history(clone: Path, revision: str, place: Path) -> None:
    place.mkdir(parents=True)
    subprocess.run(["tar", "x"], cwd=place, input=git(clone, "archive", revision), check=True)
    shutil.copy(clone.with_name(f"{clone.name}.py"), place / "workload.py")
    for words in ("init", "-q"), ("add", "-Af"), ("commit", "-qm", "Begin"):
        git(place, *words)


def experts_gain(clone: Path, project: Path, flags: Sequence[str]) -> str:
    """Time the expert's commit against its parent. That is done once, for all swarms."""
    if not (kept := clone.resolve().with_name(f"{clone.name}.expert.json")).exists():
        git(project, "apply", given=git(clone, "diff", "--binary", "HEAD~1", "HEAD"))
        command = [WAGGLE, "prove", "--command", _COMMAND, *flags, "--time", _FOR_A_RATIO, "--allow-changed-output"]
        kept.write_bytes(subprocess.run([*command, "--json"], cwd=project, stdout=subprocess.PIPE).stdout)
    answer = json.loads(kept.read_bytes())
    return json.dumps([answer["outcome"], *(each["gain"] for each in answer["benchmarks"])])


def account(events: Iterable[ev.Event]) -> str:
    """Say what a run gained, and how its agents' lives went. They wait for Waggle in all but `model` and `tools`."""
    state, seconds = None, defaultdict[str, float](float)
    for event in events:
        if state and state.started and not state.stopping:
            members = [name for name, each in state.agents.items() if each.role == "member" and not each.stopped]
            for name in members:
                doing: str = state.activity(name)
                is_blocked = {"wait", "retire", "compare", "profile"} & set(state.agents[name].calls)
                if doing in ("tools", "verdict") and not is_blocked and state.agents[name].calls:
                    doing = "tools"
                elif doing == "tools":
                    doing = "verdict"
                seconds[doing] += max(event.time - state.last_time, 0)
        state = advance(state, event)
    assert state
    shares = ", ".join(f"{doing} {each / sum(seconds.values()):.0%}" for doing, each in seconds.items())
    summary = summarize(state)
    sealed = summary.delivery.sealed if summary.delivery else summary.sealed
    spent = f"${state.ledger.spent_usd:.2f} in {state.ledger.requests} requests"
    gain = show_gain(sealed.gain if sealed else None)
    return f"ours, as sealed: {gain}; {dict(state.queue.outcomes())}; {spent}; {shares}"


def measure(clone: Path, swarm: Sequence[str]) -> None:
    settings = clone.with_name(f"{clone.name}.toml")
    keys = tomllib.loads(settings.read_text()) if settings.exists() else {}
    flags, has_an_expert = keys.get("flags", []), keys.get("expert", True)
    project, began = clone.parent / "runs" / f"{clone.name}-{time.time_ns()}", time.monotonic()
    without_history(clone, "HEAD~1" if has_an_expert else "HEAD", project)
    subprocess.run([WAGGLE, "optimize", _COMMAND, *flags, *swarm], cwd=project, stdout=sys.stderr)
    print(f"{clone.name}: {time.monotonic() - began:.0f} s")
    for log in project.glob(".waggle/runs/*/events.jsonl"):
        print(f"  {account(RunFolder(log.parent).events())}")
    if has_an_expert:
        print(f"  the expert's: {experts_gain(clone, project, flags)}", flush=True)


if __name__ == "__main__":
    for each in sorted(Path(sys.argv[1]).absolute().glob("*/.git")):
        measure(each.parent, sys.argv[2:])

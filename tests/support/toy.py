"""Small tasks for tests."""

import json
import textwrap

import tomlkit

from tasks.spec.load import load_task
from verifier.api import open_task

SOLVE = "X=1  # tune: 0..9\nY=1  # tune: 0..9\necho $X $Y > $WAGGLE_OUTPUT/answer\n"
# Highest, at 0, for X=7 and Y=4. The baseline has -45.
SCORE = (
    """read x y bonus < $WAGGLE_OUTPUT/answer || [ "$y" ] || { echo '{"invalid": "no answer"}'; exit; }\n"""
    'echo "{\\"score\\": $(( bonus - (x-7)*(x-7) - (y-4)*(y-4) ))}"\n'
)
ENDLESS = {"workspace/solve.sh": SOLVE + "Z=0.5  # tune: 0.0..1.0\n"}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
    return folder


def make_task(folder, files=None, **keys):
    """A hill to climb, in shell. `keys` are merged into task.toml, where None removes one."""
    spec = {
        "name": "hill",
        "description": "Climb the hill.",
        "editable": ["solve.sh"],
        "metric": {"name": "height", "goal": "maximize"},
        "run": {"command": "sh solve.sh"},
        "judge": {"command": "sh score.sh"},
    }
    for key, value in keys.items():
        spec[key] = {**spec.get(key, {}), **value} if isinstance(value, dict) else value
    lines = _lines({key: value for key, value in spec.items() if not isinstance(value, dict)})
    for key, table in spec.items():
        lines += [f"[{key}]", *_lines(table)] if isinstance(table, dict) else []
    defaults = {"task.toml": "\n".join(lines) + "\n", "workspace/solve.sh": SOLVE, "judge/score.sh": SCORE}
    return write(folder, defaults | (files or {}))


def skip_profiles(task):
    """For a timed task that `init` wrote, in a test that looks at no profile. Each takes several seconds."""
    spec = tomlkit.parse((task / "task.toml").read_text())
    spec["run"]["profile"] = False
    (task / "task.toml").write_text(tomlkit.dumps(spec))


def _lines(table):
    def show(value):
        return "{" + ", ".join(_lines(value)) + "}" if isinstance(value, dict) else json.dumps(value)

    return [f"{key} = {show(value)}" for key, value in table.items() if value is not None]


def at(x, y):
    return SOLVE.replace("X=1", f"X={x}").replace("Y=1", f"Y={y}")


def snapshot(files):
    return {name: (textwrap.dedent(content).encode(), False) for name, content in files.items()}


def context_for(folder, sandbox):
    return open_task(load_task(folder), b"a secret", sandbox)

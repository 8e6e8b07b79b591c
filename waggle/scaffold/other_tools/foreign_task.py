"""Recognises a task of OpenEvolve, ShinkaEvolve or CORAL, and reads what its files say."""

import ast
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from tasks.spec.toml_errors import read_text
from waggle.errors import BadInput

_USUAL_TIMEOUT = 300
_USUAL_THRESHOLDS = [0.5, 0.75, 0.9]


@dataclass(frozen=True)
class ForeignTask:
    """A task of another tool, as its files define it."""

    tool: str
    evaluator: str
    program: str | None
    """The file that the evaluator loads, under `seed`, or None if that is not known."""
    description: str
    not_carried: list[str]
    """The features of the original task that the Waggle task will lack."""
    seed: str = ""
    """The folder that agents work in, with its trailing slash, if the tool has one."""
    goal: str = "maximize"
    timeout: float = _USUAL_TIMEOUT
    settings: dict[str, object] = field(default_factory=dict)


def recognise(folder: Path) -> ForeignTask | None:
    if (folder / "task.yaml").is_file() and "grader" in (config := _read(folder / "task.yaml")):
        return _coral(folder, config)
    for evaluator, programs, read in (
        ("evaluator.py", "initial_program.*", _openevolve),
        ("evaluate.py", "initial.*", _shinka),
    ):
        found = sorted(folder.glob(programs), key=lambda path: path.suffix != ".py")
        if found and (folder / evaluator).is_file():
            return read(folder, found[0].name)
    return None


def _openevolve(folder: Path, program: str) -> ForeignTask:
    file = min(folder.glob("config*.y*ml"), key=lambda path: (len(path.name), path.name), default=None)
    config = _read(file) if file else {}
    not_carried = [f"the models and the search settings of {file.name}"] if file else []
    has_stages = "def evaluate_stage1" in read_text(folder / "evaluator.py")
    settings = {
        "features": _at(config, "database", "feature_dimensions") or [],
        "cascade": has_stages and _at(config, "evaluator", "cascade_evaluation") is not False,
        "thresholds": _at(config, "evaluator", "cascade_thresholds") or _USUAL_THRESHOLDS,
    }
    return ForeignTask(
        "OpenEvolve",
        "evaluator.py",
        program,
        str(_at(config, "prompt", "system_message") or ""),
        not_carried,
        timeout=_seconds(_at(config, "evaluator", "timeout")),
        settings=settings,
    )


def _shinka(folder: Path, program: str) -> ForeignTask:
    messages = [_at(_read(file), "evo_config", "task_sys_msg") for file in sorted(folder.glob("*.yaml"))]
    if (folder / "run_evo.py").is_file():
        messages += _strings_called(read_text(folder / "run_evo.py"), "sys_msg")
    not_carried = ["the models and the search settings", "plots, early stopping and private metrics"]
    return ForeignTask("ShinkaEvolve", "evaluate.py", program, str(next(filter(None, messages), "")), not_carried)


def _coral(folder: Path, config: dict[str, Any]) -> ForeignTask:
    entrypoint = str(_at(config, "grader", "entrypoint") or "grader:Grader")
    module = entrypoint.partition(":")[0].replace(".", "/") + ".py"
    graders = [path for place in ("eval", "grader/src", "grader", ".") if (path := folder / place / module).is_file()]
    if not graders or not (folder / "seed").is_dir():
        raise BadInput(f"{folder} has CORAL's task.yaml, but no {'seed/' if graders else module}; put that beside it.")
    args = _at(config, "grader", "args") or {}
    programs = [path.name for path in (folder / "seed").glob("*.py")]
    setups = [str(step) for table in ("workspace", "grader") for step in _at(config, table, "setup") or []]
    not_carried = ["the agents' settings, and tune mode"]
    if setups:
        not_carried.append(f"the setup commands ({'; '.join(setups)}), so --python must have their packages")
    goal = str(_at(config, "grader", "direction") or "maximize").lower()
    timeout = _seconds(_at(config, "grader", "timeout"))
    return ForeignTask(
        "CORAL",
        str(graders[0].relative_to(folder)),
        _at(args, "program_file") or (programs[0] if len(programs) == 1 else None),
        "\n\n".join(str(text).strip() for key in ("description", "tips") if (text := _at(config, "task", key))),
        not_carried,
        seed="seed/",
        goal=goal,
        timeout=timeout,
        settings={"entrypoint": entrypoint, "args": args, "timeout": timeout, "goal": goal},
    )


def _read(file: Path) -> dict[str, Any]:
    try:
        config = yaml.safe_load(read_text(file))
    except yaml.YAMLError as problem:
        raise BadInput(f"{file} is not valid YAML: {' '.join(str(problem).split())}. Correct that line.") from None
    return config if isinstance(config, dict) else {}


def _at(config: Any, *keys: str) -> Any:
    for key in keys:
        config = config.get(key) if isinstance(config, dict) else None
    return config


def _seconds(value: object) -> float:
    return value if isinstance(value, int | float) and value > 0 else _USUAL_TIMEOUT


def _strings_called(source: str, word: str) -> list[str]:
    """Return the literal strings that are given to a variable or an argument with `word` in its name."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError:
        return []
    named = [(ast.unparse(node.targets[0]), node.value) for node in nodes if isinstance(node, ast.Assign)]
    named += [(node.arg or "", node.value) for node in nodes if isinstance(node, ast.keyword)]
    return [str(value.value) for name, value in named if word in name.lower() and isinstance(value, ast.Constant)]

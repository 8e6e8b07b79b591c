"""Imports a task of AlgoTune: `solve` is timed on its generator's problems, and `is_solution` judges."""

import ast
import json
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from tasks.sandbox.base import Sandbox
from tasks.spec.task_toml import Judge, Run
from tasks.spec.toml_errors import read_text
from waggle.errors import BadInput
from waggle.scaffold.calls import FEWEST_CALLS
from waggle.scaffold.draft import SECONDS, SECONDS_A_CALL, Draft, changed, name_for, refusing_bad_keys
from waggle.scaffold.trial import trial

_STEP = "python -m waggle_calls.algotune"
_ENTRY = b"from solver import Solver\n\nsolve = Solver().solve\n"
_NOT_FOR_THE_SOLVER = {"generate_problem", "is_solution"}


def reference_of(folder: Path) -> Path | None:
    """Return the task's Python file, if the folder is one of AlgoTune's tasks."""
    files = sorted(folder.glob("*.py")) if (folder / "description.txt").is_file() else []
    return next((file for file in files if b"@register_task" in file.read_bytes()), None)


@refusing_bad_keys()
def draft_algotune(reference: Path, task: Path, python: str | None, sandbox: Sandbox) -> Draft:
    source = read_text(reference)
    original = {"reference.py": (source.encode(), False)}
    workspace = {"solver.py": (_solver(source, reference).encode(), False), "entry.py": (_ENTRY, False), **original}
    build = "python -I -m compileall -qq solver.py || true"
    draft = Draft(
        name=name_for(task),
        description="Make `Solver().solve(problem)` in solver.py faster. Imports, `Solver()` and the first call are "
        "not timed. `is_solution` in reference.py must accept each result, which must be plain data or NumPy arrays."
        f"\n\n{read_text(reference.with_name('description.txt')).strip()}",
        editable=("solver.py",),
        metric=SECONDS_A_CALL,
        run=Run(command="python -m waggle_calls entry:solve --result-only", build=build, python=python),
        judge=Judge(command=f"{_STEP} judge", python=python),
        workspace=workspace,
        judge_files=original,
    )
    size = _fitting_size(draft, _their_size(reference.parent), sandbox)
    draft = draft.noting(f"The problems have size {size}, at which the reference comes closest to 100 ms here.")
    return replace(draft, judge=changed(draft.judge, cases=f"{_STEP} cases {size} {FEWEST_CALLS + 1}")).checked()


def _fitting_size(draft: Draft, start: int, sandbox: Sandbox) -> int:
    """The search runs where the generator will, as the maker of a case, and the command only repeats its answer."""
    search = Judge(same_output=True, cases=f'{_STEP} size {start} >"$WAGGLE_INPUT/size"', python=draft.judge.python)
    asking = replace(draft, metric=SECONDS, run=Run(command='cat "$WAGGLE_INPUT/size"'), judge=search)
    return int(trial(asking, sandbox).printed.split()[-1])


def _their_size(folder: Path) -> int:
    """Return the size that AlgoTune chose, if the folder lies in its checkout, or else a small one."""
    report = folder.resolve().parents[1] / "reports/generation.json"
    sizes = json.loads(read_text(report)) if report.is_file() else {}
    return int(sizes.get(folder.resolve().name, {}).get("n") or 4)


def _solver(source: str, file: Path) -> str:
    """Return the reference as a module of its own, with a class `Solver` that has neither generator nor judge."""
    try:
        module = ast.parse(source)
    except SyntaxError as problem:
        raise BadInput(f"{file} is not valid Python: {problem}; correct it.") from None
    module.body = [node for node in module.body if "AlgoTuneTasks" not in (getattr(node, "module", None) or "")]
    for node in module.body:
        if isinstance(node, ast.ClassDef) and any("register_task" in ast.unparse(each) for each in node.decorator_list):
            used = {each.attr for each in ast.walk(node) if isinstance(each, ast.Attribute)}
            node.body = [each for each in node.body if getattr(each, "name", "") not in _NOT_FOR_THE_SOLVER - used]
            for each in ast.walk(node):
                if isinstance(each, ast.Name) and each.id == node.name:
                    each.id = "Solver"
            node.name, node.bases, node.decorator_list = "Solver", [], []
    credit = takewhile(lambda line: line.startswith("#"), source.splitlines())
    return "\n".join([*credit, ast.unparse(module), ""])

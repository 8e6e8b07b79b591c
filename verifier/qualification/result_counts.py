"""Checks that something would notice a wrong result: the comparison of the output, or else the tests.

The control is the project with its work taken out. That is the fastest code of all, and it must not pass.
"""

import ast
import warnings

from tasks.fs.opened import Opened
from tasks.fs.workspace_pool import Overlay
from verifier.behaviour.inputs.compare import answers_depend_on_the_input
from verifier.behaviour.version import Version
from verifier.execution.build import build, check
from verifier.execution.cases import Split
from verifier.execution.job_context import JobContext
from verifier.faults import Invalid
from verifier.qualification.problem import Baseline, Problem, Refused
from verifier.qualification.wrong_outputs import accepts_nothing, is_ours_to_check
from verifier.scoring.score import baseline_output, built_baseline, score

_FILES_NAMED = 5
_UNTIL_ONE_FAILS = 'export PYTEST_ADDOPTS="$PYTEST_ADDOPTS -x"\n'
"""pytest takes far longer over a test that fails than over one that passes."""
(_RETURN,) = ast.parse("""
if not [1 for frame, _ in __import__("traceback").walk_stack(__import__("sys")._getframe())
        if frame.f_code.co_filename.startswith("<frozen importlib")]:
    return
""").body
"""During an import a function still works, or a decorator would crash the control before it had shown anything."""


async def unchecked_result(baseline: Baseline) -> Problem | None:
    context = baseline.context
    spec = context.prepared.spec
    if not is_ours_to_check(spec):
        return None
    control = context.aside()
    control.changed_outputs, control.keeps_to_blocks = None, False
    idle = await _build_without_work(control, baseline.runs[0].opened)
    if not (cause := await _why_the_output_shows_nothing(context, control, idle)):
        return None
    if idle is not None and (status := await _failing_status(context)):
        raise Refused(
            "only_fails",
            f"the baseline exits with status {status}, and {cause}, so it has failed, and has no findings",
            "mend the command, which must otherwise exit with 0",
        )
    has_tests = baseline.tests != 0
    if has_tests and (idle is None or not await _passes_the_tests(control, idle)):
        return Problem("no_output", f"{cause}, so only the tests would notice a wrong result")
    if spec.run.check == "":
        return Problem("no_output", f"{cause}, and the tests are left out, so nothing would notice a wrong result")
    tests = "its tests pass then too" if has_tests else "there are no tests"
    raise Refused(
        "unchecked",
        f"nothing would notice a wrong result: {cause}, and {tests}",
        'have the command print its results, name tests that cover it in [run] check, or accept that with check = ""',
    )


async def varying_files(baseline: Baseline) -> Problem | None:
    context = baseline.context
    if not (names := await _varying(context, "hidden")):
        return None
    # On a held-out case, a file may be named after its input.
    known = names & await _varying(context, "dev") if context.prepared.spec.holds_out_data else names
    shown = sorted(known)[:_FILES_NAMED]
    rest = f"{len(names) - len(shown)} {'more' if shown else 'on the hidden cases'}" if names - set(shown) else ""
    named = " and ".join(filter(None, [", ".join(shown), rest]))
    return Problem("varying_files", f"these files are not compared, since the baseline's own vary: {named}")


async def exit_status(baseline: Baseline) -> Problem | None:
    if not (status := await _failing_status(baseline.context)):
        return None
    cause = f"the baseline exits with status {status}, which is taken for a part of its output"
    return Problem("exit_status", cause, "if it means that the command has failed, mend that first")


async def _failing_status(context: JobContext) -> int:
    for case in context.cases("hidden") if context.prepared.spec.run.status_is_output else ():
        if status := (await baseline_output(context, case)).end.status:
            return status
    return 0


async def _varying(context: JobContext, split: Split) -> set[str]:
    return {name for case in context.cases(split) for name in (await baseline_output(context, case)).varying.names}


async def _why_the_output_shows_nothing(context: JobContext, control: JobContext, idle: Overlay | None) -> str:
    cases, rules = context.cases("hidden"), context.prepared.spec.judge
    if not rules.same_output or len(rules.uncompared) == len(cases):
        return "the suite's results are not compared"
    if all(case in (context.changed_outputs or {}) for case in cases):
        return "the output varies, so it is not compared"
    for case in cases:
        if not await accepts_nothing(context, case):
            break
    else:
        return "the command prints and writes nothing that counts"
    if idle is None:
        return "the output is the same for every input" if await _ignores_its_input(context) else ""
    try:
        await score(control, idle, "hidden")
    except Invalid:
        return ""
    return "the output stays the same when the project's functions do nothing"


async def _ignores_its_input(context: JobContext) -> bool:
    if not context.prepared.spec.holds_out_cases:
        return False
    cases = [*context.cases("hidden"), context.cases("dev")[0]]
    if len({(await baseline_output(context, case)).digest for case in cases}) > 1:
        return False
    version = Version(context, await built_baseline(context), context.prepared.task.workspace)
    return not await answers_depend_on_the_input(version)


async def _passes_the_tests(control: JobContext, idle: Overlay) -> bool:
    try:
        await check(control, idle, _UNTIL_ONE_FAILS)
    except Invalid:
        return False
    return True


async def _build_without_work(control: JobContext, opened: Opened | None) -> Overlay | None:
    """Return the build of the control, or None if there is none: we can take the work only out of Python."""
    task = control.prepared.task
    code = [name for name in opened or () if name in task.baseline or name not in task.workspace]
    if not all(name.endswith(".py") for name in code):
        return None
    files = task.baseline
    emptied = {name: (text, files[name][1]) for name in code if name in files and (text := _emptied(files[name][0]))}
    try:
        return await build(control, {**files, **emptied}) if emptied else None
    except Invalid:
        return None


def _emptied(content: bytes) -> bytes | None:
    """Return the module with every function made to return at once, or None if it has none."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(content)
        functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
        for function in functions:
            function.body.insert(ast.get_docstring(function) is not None, _RETURN)
        return ast.unparse(tree).encode() if functions else None
    except (SyntaxError, ValueError, RecursionError):
        return None

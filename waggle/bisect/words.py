"""Words the answer of `waggle bisect`, for the terminal and for the page alike."""

from collections.abc import Iterator

from evidence_board.state.board import counted
from waggle.bisect.result import Bisection, Followed
from waggle.bisect.search import Doubt, Slowdown
from waggle.scaffold.sources import some_of
from waggle.text.speed import show_change

_WHY = {
    "spread": "no one commit there shows it; a smaller --within looks closer",
    "unproved": "that could not be proved",
    "out_of_time": "the time ran out before it was searched",
}
_OF_A_FAILURE = 200
_FUNCTIONS_NAMED = 3


def worse(result: Bisection) -> str:
    return "larger" if result.goal == "memory" else "slower"


def headline(result: Bisection) -> str:
    count = len({one.commits[-1].hash for each in result.benchmarks for s in each.slowdowns for one in s.narrowest})
    found = f"{counted(count, 'commit')} proved {worse(result)}" if count else f"no commit is proved {worse(result)}"
    so_far = "" if result.is_complete else " so far. The time ran out; the same command goes on"
    return f"{result.old}..{result.new}, {counted(result.commits, 'commit')}: {found}{so_far}."


def overall(result: Bisection, each: Followed) -> str:
    name, what = " ".join(each.name.split()), "peak memory" if result.goal == "memory" else "time"
    if not each.overall:
        return f"{name}: not searched, because {each.reason}"
    outcomes = {"slower": f"proved {worse(result)}", "faster": "a proved gain", "same": "the same"}
    how = outcomes.get(each.proved.outcome if each.proved else "", "an estimate")
    skipped = f" It was not searched, because {each.reason}." if each.reason else ""
    return f"{name}: {what} {show_change(each.overall)} from end to end, {how}.{skipped}"


def title(slowdown: Slowdown) -> str:
    last = slowdown.commits[-1]
    if not slowdown.commits[1:]:
        return f"{last.short} {last.date} {last.subject}"
    return f"one of the {len(slowdown.commits)} commits from {slowdown.commits[0].short} to {last.short}"


def details(slowdown: Slowdown) -> Iterator[str]:
    if slowdown.commits[1:]:
        yield "All that were tried before the last cannot be run, so it cannot be told which."
    if slowdown.commits[-1].parents[1:] and not (slowdown.commits[1:] or slowdown.is_explained_inside):
        yield "It is a merge, and no commit of its branch was proved to be the main cause."
    if slowdown.proved.output_changed:
        yield "It also changes the benchmark's output, so it may do other work."
    for each in slowdown.functions:
        yield f"Grew by about {each.share:.0%} of the whole: {each.function} in {each.path}"
    if slowdown.edits:
        named = [each for each in slowdown.edits if ":" in each]
        files = list(dict.fromkeys(each.partition(":")[0] for each in slowdown.edits))
        is_brief = len(named) <= _FUNCTIONS_NAMED and len({each.partition(":")[0] for each in named}) == len(files)
        yield f"It edits {some_of(named if is_brief else files)}."
    if slowdown.inside:
        yield "In the branch that it merges:"


def remarks(each: Followed) -> Iterator[str]:
    yield from map(_doubt, each.doubts)
    if each.failures:
        first, why = next(iter(each.failures.items()))
        said = " ".join(why.split())
        cut = said if len(said) <= _OF_A_FAILURE else f"…{said[-_OF_A_FAILURE:]}"
        yield f"{counted(len(each.failures), 'commit')} could not be run. The first, {first[:9]}: {cut}"


def _doubt(doubt: Doubt) -> str:
    seen = f"seems to be {show_change(doubt.gain)}" if doubt.gain else "is not measured"
    return f"{doubt.old.short}..{doubt.new.short} {seen}, but {_WHY[doubt.why]}."


def account(result: Bisection) -> list[str]:
    return [
        *result.notes,
        f"Each share is against the commit's parent, with its 95% interval. The chance that any named commit is not "
        f"{worse(result)} is at most {result.error_rate:.0%}.",
        f"Not checked: tests and behaviour; steps under {100 * result.within:g}%; a loss that is soon undone.",
        f"Sandbox: {result.sandbox}. Machine: {result.machine}.",
    ]

"""Writes the five lines with which a note opens: all that a maintainer needs to decide whether to read on."""

from collections.abc import Sequence

from evidence_board.events import Reviewed
from evidence_board.results.account import Account
from evidence_board.state.board import counted
from tasks.fs.diff import matching_lines
from tasks.fs.folders import Files
from waggle.export.commits import Commit
from waggle.text.markdown import code
from waggle.text.summary import ADVICE

_TITLES_SHOWN = 3
_LONGEST_COMMAND = 200


def show_change(old: Files, new: Files, commits: Sequence[Commit], by_agents: bool) -> str:
    paths = [path for path in old.keys() | new.keys() if old.get(path) != new.get(path)]
    added = removed = 0
    for path in paths:
        before, after = (files.get(path, (b"", False))[0].splitlines(keepends=True) for files in (old, new))
        kept = sum(1 for _ in matching_lines(before, after))
        added, removed = added + len(after) - kept, removed + len(before) - kept
    where = code(paths[0]) if len(paths) == 1 else counted(len(paths), "file")
    size = f"{counted(added, 'line')} added and {removed:,} removed in {where}"
    if not by_agents:
        return f"{size}, by tuning the values that are marked for it"
    titles = [code(each.title) for commit in commits for each in commit.submissions if not each.is_a_repeat]
    more = [f"and {len(titles) - _TITLES_SHOWN} more"] if titles[_TITLES_SHOWN:] else []
    return ": ".join(filter(None, [f"{size}, written by AI agents", "; ".join([*titles[:_TITLES_SHOWN], *more])]))


def show_checks(account: Account) -> str:
    """The account's own words, which say as plainly what did not run as what did."""
    facts = {"tests": account.tests, "compared": account.compared, "behaviour": account.behaviour}
    return ". ".join(f"{name.capitalize()}: {fact}" for name, fact in facts.items() if fact)


def show_cautions(account: Account, review: Reviewed | None) -> str:
    """What a caveat quotes, and those that are only a quote, are left to the details."""
    texts = [f"a model's review says: {ADVICE[review.advice]}"] if review and review.advice != "ship" else []
    texts += dict.fromkeys(caveat.text for caveat in account.caveats if caveat.text)
    if quotes := sum(not caveat.text for caveat in account.caveats):
        texts.append(f"the details have {counted(quotes, 'warning')} about how it was measured")
    return ". ".join(texts[:1] + [text[0].upper() + text[1:] for text in texts[1:]]) or "nothing to report"


def show_repeat(command: str, needs_a_file: bool) -> str:
    """A code span is one line with single spaces, so a command that is not stays in its block."""
    if needs_a_file or len(command) > _LONGEST_COMMAND or command != " ".join(command.split()):
        return f"the details have the {'workload and the ' if needs_a_file else ''}command"
    return f"{code(command)}, with this change applied"

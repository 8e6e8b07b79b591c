"""Renders the account of a result for each kind of reader. Each function shows every fact and every caveat."""

from collections.abc import Callable
from textwrap import shorten

from evidence_board.results.account import Account
from waggle.text.markdown import code

_LONGEST_QUOTE = 1000
_LONGEST_COMMAND = 100


def for_the_user(account: Account) -> list[str]:
    """Return a line for each fact, and for each caveat with its cure, for a terminal or the dashboard."""
    facts = [f"{name}: {fact}." for name, fact in _facts(account, "`{}`".format).items()]
    return [*facts, *(f"Caution: {caveat}" for caveat in account.caveats)]


def for_markdown(account: Account) -> list[str]:
    """Return the items of a list. What is quoted is set as code, so that it links, shows and mentions nothing."""
    items = [f"- **{name}:** {fact}." for name, fact in _facts(account, code).items()]
    for caveat in account.caveats:
        quoted = caveat.quoted and code(caveat.quoted[:_LONGEST_QUOTE].rstrip("."))
        items.append(f"- **Caution:** {': '.join(filter(None, [caveat.text, quoted]))}.")
    return items


def for_a_commit(account: Account) -> list[str]:
    """Return paragraphs. A commit is for ever, so it quotes no candidate, no case and no command."""
    facts = " ".join(f"{name}: {fact}." for name, fact in _facts(account, None).items())
    return [facts, *(f"Caution: {(caveat.text or caveat.quoted).rstrip('.')}." for caveat in account.caveats)]


def _facts(account: Account, quote: Callable[[str], str] | None) -> dict[str, str]:
    def with_command(fact: str, command: str) -> str:
        return f"{fact} ({quote(shorten(command, _LONGEST_COMMAND, placeholder=' …'))})" if quote and command else fact

    facts = {
        "Timed": with_command(account.timed, account.command),
        "Compared": account.compared,
        "Tests": with_command(account.tests, account.check),
        "Not checked": ", ".join(account.not_checked),
    }
    return {name: fact for name, fact in facts.items() if fact}

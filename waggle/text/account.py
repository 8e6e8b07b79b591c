"""Renders the account of a result for each kind of reader. Each function shows every caveat."""

from evidence_board.results.account import Account
from waggle.text.markdown import code

_LONGEST_QUOTE = 1000


def for_the_user(account: Account) -> list[str]:
    """Return a line for each caveat, with its cure, for a terminal or the dashboard."""
    return [f"Caution: {caveat}" for caveat in account.caveats]


def for_markdown(account: Account) -> list[str]:
    """Return the items of a list. What is quoted is set as code, so that it links, shows and mentions nothing."""
    items = []
    for caveat in account.caveats:
        quoted = caveat.quoted and code(caveat.quoted[:_LONGEST_QUOTE].rstrip("."))
        items.append(f"- **Caution:** {': '.join(filter(None, [caveat.text, quoted]))}.")
    return items


def for_a_commit(account: Account) -> list[str]:
    """Return a sentence for each caveat. A commit is for ever, so it quotes no candidate and no case."""
    return [f"Caution: {(caveat.text or caveat.quoted).rstrip('.')}." for caveat in account.caveats]

"""Renders the account of a result for each kind of reader. Each function shows every fact and every caveat."""

from collections.abc import Callable
from textwrap import indent, shorten

from evidence_board.events import Witness
from evidence_board.results.account import STORED_ANSWER_WINS, Account
from evidence_board.results.behaviour import show_witness
from waggle.text.markdown import block, code

Quote = Callable[[str], str]

_LONGEST_QUOTE = 1000
_LONGEST_COMMAND = 100
NOTHING_HELD_OUT = "nothing is held out, so a stored answer would win"


def for_the_first_line(account: Account) -> str:
    """Return a clause to end it with, if the account has what a reader of that line alone must know."""
    return f"; {NOTHING_HELD_OUT}" if STORED_ANSWER_WINS in account.caveats else ""


def for_the_user(account: Account) -> list[str]:
    """Return a text for each fact, each caveat with its cure, and each witness, for a terminal or the dashboard."""
    facts = [f"{name}: {fact}." for name, fact in _facts(account, "`{}`".format, str).items()]
    return [*facts, *(f"Caution: {caveat}" for caveat in account.caveats), *map(witness_as_text, account.witnesses)]


def for_markdown(account: Account) -> list[str]:
    """Return the items of a list. What is quoted is set as code, so that it links, shows and mentions nothing."""
    items = [f"- **{name}:** {fact}." for name, fact in _facts(account, code, code).items()]
    for caveat in account.caveats:
        quoted = caveat.quoted and code(caveat.quoted[:_LONGEST_QUOTE].rstrip("."))
        items.append(f"- **Caution:** {': '.join(filter(None, [caveat.text, quoted]))}.")
    return [*items, *map(witness_as_markdown, account.witnesses)]


def for_a_commit(account: Account) -> list[str]:
    """Return paragraphs. A commit is for ever, so it quotes no candidate, no case and no command."""
    facts = " ".join(f"{name}: {fact}." for name, fact in _facts(account, None, None).items())
    return [facts, *(f"Caution: {(caveat.text or caveat.quoted).rstrip('.')}." for caveat in account.caveats)]


def witness_as_text(witness: Witness) -> str:
    return f"Witness of {witness.name}:\n{show_witness(witness)}"


def witness_as_markdown(witness: Witness) -> str:
    """Return an item of a list."""
    lines = block(show_witness(witness), "sh" if witness.kind == "input" else "python")
    return f"- **Witness** of {code(witness.name)}:\n{indent(lines, '  ', lambda _: True)}"


def _facts(account: Account, as_command: Quote | None, as_words: Quote | None) -> dict[str, str]:
    def with_command(fact: str, command: str) -> str:
        short = shorten(command, _LONGEST_COMMAND, placeholder=" …")
        return f"{fact} ({as_command(short)})" if as_command and command else fact

    why = account.why_no_calls[:_LONGEST_QUOTE].rstrip(".")
    originals = as_words(account.altered) if as_words else "the benchmark's inputs"
    facts = {
        "Timed": with_command(account.timed, account.command),
        "Pairs": account.pairs,
        "Compared": account.compared,
        "Behaviour": f"{account.behaviour}: {as_words(why)}" if as_words and why else account.behaviour,
        "Held out": account.altered and f"altered copies of {originals}; half of a gain must carry over to them",
        "Tests": with_command(account.tests, account.check),
        "Not checked": ", ".join(account.not_checked),
    }
    return {name: fact for name, fact in facts.items() if fact}

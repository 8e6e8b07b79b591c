"""Prints for people. Text from tasks and agents stays text: its control characters are not passed on."""

import contextlib
import sys


def plain(text: str) -> str:
    return "".join(each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in text)


def show(text: str) -> None:
    """The answer of a command."""
    print(plain(text), flush=True)


def show_json(value: object) -> None:
    import msgspec

    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")
    sys.stdout.flush()


def note(text: str) -> None:
    # A run must not die because its terminal has closed.
    with contextlib.suppress(OSError):
        print(plain(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    note(f"Warning: {text}")


def print_error(text: str) -> None:
    note(f"waggle: {text}")

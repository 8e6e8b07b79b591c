"""Prints for people. Control characters are escaped, because the text may come from tasks and agents."""

import contextlib
import sys
from collections.abc import Callable, Iterator

_masks: list[Callable[[str], str]] = []


@contextlib.contextmanager
def masking(mask: Callable[[str], str]) -> Iterator[None]:
    """Pass all that the block prints for people through the mask."""
    _masks.append(mask)
    try:
        yield
    finally:
        _masks.pop()


def plain(text: str) -> str:
    """Escape every unprintable character except newlines and tabs."""
    for mask in _masks:
        text = mask(text)
    return "".join(each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in text)


def show(text: str) -> None:
    """Print a command's answer on standard output."""
    print(plain(text), flush=True)


def show_json(value: object) -> None:
    import msgspec

    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")
    sys.stdout.flush()


def note(text: str) -> None:
    """Print a remark on standard error."""
    # A run must not die because its terminal has closed.
    with contextlib.suppress(OSError):
        print(plain(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    note(f"Warning: {text}")


def print_error(text: str) -> None:
    note(f"waggle: {text}")

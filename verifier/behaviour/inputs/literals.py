"""Makes mutations of the strings and numbers in a change, since those are where it draws its lines."""

import codecs
import re
import warnings
from itertools import chain, islice, zip_longest

from tasks.fs.folders import Files
from verifier.behaviour.inputs import mutations
from verifier.behaviour.inputs.mutations import Stack

_MOST = 24
_SIGNS_AT_ONCE = 12
_LONGEST_LINE = 400
"""A longer one is generated, or data."""
_SIZES = range(16, 2**17)
"""A number in this range may be the size of a buffer, or the count at which another algorithm takes over."""
_STRING = re.compile(rb"""(["'])((?:\\.|(?!\1)[^\\]){1,24})\1""")
_NUMBER = re.compile(
    rb"(?<![\w.])(0x[0-9a-fA-F]{1,16}|[1-9][\d_]{0,20})(?: *<< *(\d\d?)| *\* *(1024))?[uUlL]*(?![\w.])"
)


def stacks_from(old: Files, new: Files) -> list[Stack]:
    """Take turns between the change's strings, its numbers, and the signs that the rest of its files look for.

    A fast path goes wrong on what it does not mention, and the code that it skips does.
    """
    changed, kept = _lines_of_changed_files(old, new)
    numbers = {_value(*found.groups(b"")) for line in changed for found in _NUMBER.finditer(line)}
    signs = sorted((text for text in _strings_in(kept) if not re.search(rb"\w\w", text)), key=len)
    stacks = zip_longest(
        map(_with_string, _strings_in(changed)),
        (_with_signs(signs[start : start + _SIGNS_AT_ONCE]) for start in range(0, len(signs), _SIGNS_AT_ONCE)),
        map(_with_number, sorted(numbers - {1}, reverse=True)),
    )
    return list(islice(filter(None, chain.from_iterable(stacks)), _MOST))


def _lines_of_changed_files(old: Files, new: Files) -> tuple[list[bytes], list[bytes]]:
    """Return the lines that only one version has, and those that both have."""
    changed, kept = [], []
    for name in sorted(old.keys() | new.keys()):
        before, after = (files.get(name, (b"",))[0] for files in (old, new))
        if before != after and b"\0" not in before + after:
            were, are = (
                {line.strip() for line in text.splitlines() if len(line) <= _LONGEST_LINE} for text in (before, after)
            )
            changed += sorted(were ^ are)
            kept += sorted(were & are)
    return changed, kept


def _strings_in(lines: list[bytes]) -> list[bytes]:
    return list(dict.fromkeys(_unescaped(found[2]) for line in lines for found in _STRING.finditer(line)))


def _unescaped(text: bytes) -> bytes:
    try:
        with warnings.catch_warnings(action="ignore"):
            return codecs.escape_decode(text)[0]
    except ValueError:
        return text


def _value(digits: bytes, shift: bytes, factor: bytes) -> int:
    return (int(digits.replace(b"_", b""), 0) << int(shift or 0)) * int(factor or 1)


def _with_string(text: bytes) -> Stack:
    return [mutations.in_a_word(text), mutations.for_a_word(text), mutations.starting_a_line(text)]


def _with_signs(texts: list[bytes]) -> Stack:
    return [mutations.in_a_word(text) for text in texts]


def _with_number(number: int) -> Stack:
    stack = [mutations.for_a_number(b"%d" % each) for each in (number - 1, number + 1, number)]
    if number in _SIZES:
        stack += [mutations.word_of(number), mutations.word_of(number + 1), mutations.more_lines(number + 1)]
    return stack

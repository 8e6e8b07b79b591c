"""Makes mutations of the strings and numbers in a change, since those are where it draws its lines."""

import codecs
import re
import warnings
from collections.abc import Iterator
from itertools import chain, islice, zip_longest

from tasks.fs.folders import Files
from verifier.behaviour.inputs import mutations
from verifier.behaviour.inputs.mutations import Stack

_MOST = 24
_LONGEST_LINE = 400
"""A longer one is generated, or data."""
_SIZES = range(16, 2**17)
"""A number in this range may be the size of a buffer, or the count at which another algorithm takes over."""
_STRING = re.compile(rb"""(["'])((?:\\.|(?!\1)[^\\]){1,24})\1""")
_NUMBER = re.compile(rb"(?<![\w.])(0x[0-9a-fA-F]{1,16}|[1-9][\d_]{0,20})(?: *<< *(\d\d?))?[uUlL]*(?![\w.])")


def stacks_from(old: Files, new: Files) -> list[Stack]:
    lines = list(_changed_lines(old, new))
    strings = dict.fromkeys(_unescaped(found[2]) for line in lines for found in _STRING.finditer(line))
    numbers = {_value(*found.groups(b"0")) for line in lines for found in _NUMBER.finditer(line)}
    both = zip_longest(map(_with_string, strings), map(_with_number, sorted(numbers - {1}, reverse=True)))
    return list(islice(filter(None, chain.from_iterable(both)), _MOST))


def _changed_lines(old: Files, new: Files) -> Iterator[bytes]:
    for name in sorted(old.keys() | new.keys()):
        before, after = (files.get(name, (b"",))[0] for files in (old, new))
        if before != after and b"\0" not in before + after:
            were, are = ({line.strip() for line in text.splitlines()} for text in (before, after))
            yield from (line for line in sorted(were ^ are) if len(line) <= _LONGEST_LINE)


def _unescaped(text: bytes) -> bytes:
    try:
        with warnings.catch_warnings(action="ignore"):
            return codecs.escape_decode(text)[0]
    except ValueError:
        return text


def _value(digits: bytes, shift: bytes) -> int:
    return int(digits.replace(b"_", b""), 0) << int(shift)


def _with_string(text: bytes) -> Stack:
    return [mutations.in_a_word(text), mutations.for_a_word(text), mutations.starting_a_line(text)]


def _with_number(number: int) -> Stack:
    stack = [mutations.for_a_number(b"%d" % each) for each in (number - 1, number + 1, number)]
    if number in _SIZES:
        stack += [mutations.word_of(number), mutations.word_of(number + 1), mutations.more_lines(number + 1)]
    return stack

"""Alters a value into another of the same size. Equal values stay equal, and sorted ones sorted."""

from __future__ import annotations

import operator
import os
import random
import re
import string
import sys
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from types import GeneratorType
from typing import Any

WORD = re.compile(r"((?<![\\%&A-Za-z0-9])[A-Za-z0-9]+)")
"""What follows one of these signs is an escape, and no word."""
SMALL = 64
"""A whole number below this is more often a choice, a depth or an exponent than data."""
KINDS = frozenset([
    "str", "bytes", "int", "float", "range", "list", "tuple", "set", "frozenset", "dict", "generator", "map", "ndarray",
])  # fmt: skip
"""The names of the types that it can alter."""
_STRETCH = (1 / 64, 1 / 16)
"""Numbers move by a share between these, which keeps the work about the same."""
_LONGEST_RECORD = 7
"""Up to this length, a sequence may be a record whose places have meanings."""
_LONGEST_PATH = 255
_TEXTS_KEPT = 4096
"""So that a text that repeats costs only a look-up."""


class Alterer:
    """`way` says what changes, and `kept` are words, in lower case, that do not.

    - `words`: letters, digits and numbers. A sequence in which none changes is rotated.
    - `gaps`: the same, and each word is split in two.
    - `numbers`: as `words`, but no letter, and no number of under three digits in a text.
    - `order`: sequences, lines or words are rotated, and nothing else changes.
    """

    def __init__(self, seed: int, way: str, kept: Collection[str] = ()) -> None:
        draw = random.Random(seed)
        self._way, self._kept = way, frozenset(kept)
        self._stretch, self._turn = int(draw.uniform(*_STRETCH) * 2**32), draw.getrandbits(32)
        letters = {**_cycle("abcdef", draw), **_cycle(string.ascii_lowercase[6:], draw)}  # Hex stays hex.
        capitals = {old.upper(): new.upper() for old, new in letters.items()}
        self._table = str.maketrans({**letters, **capitals, **_cycle(string.digits, draw)})
        flipped = draw.getrandbits(128)
        self._bytes = bytes(byte ^ (byte > 1 and flipped >> byte // 2 & 1) for byte in range(256))
        self._word = lru_cache(None)(self._altered_word)
        self._text = lru_cache(_TEXTS_KEPT)(self._altered_text)
        self._by_type: dict[type, Callable[[Any], Any]] = {
            str: self._string,
            bytes: self.data,
            **({} if way == "order" else {int: self._whole, float: self._real, range: self._range}),
            **dict.fromkeys([list, tuple], self._sequence),
            **dict.fromkeys([set, frozenset], self._set),
            **dict.fromkeys([GeneratorType, map], lambda items: (self.value(each) for each in items)),
            dict: self._mapping,
        }

    def value(self, value: Any) -> Any:
        """Return an altered copy, or the value itself if nothing in it can be altered."""
        alter = self._by_type.get(type(value))
        return alter(value) if alter else self._array(value)

    def data(self, content: bytes) -> bytes:
        if b"\0" in content:
            header = max(len(content) // 8, SMALL)
            altered = content[:header] + content[header:].translate(self._bytes)
        else:
            text = self._altered_text(content.decode(errors="surrogateescape"))
            altered = text.encode(errors="surrogateescape")
        return content if altered == content else altered

    def _whole(self, number: int) -> int:
        if -SMALL < number < SMALL:
            return number
        return number + (number * self._stretch >> 32)

    def _real(self, number: float) -> float:
        """It shrinks, so that a probability stays one."""
        return number * (1 - self._stretch / 2**32) if number else number

    def _range(self, numbers: range) -> range:
        altered = range(self._whole(numbers.start), self._whole(numbers.stop), numbers.step)
        return numbers if altered == numbers else altered

    def _string(self, text: str) -> str:
        altered = self._text(text)
        return text if altered == text else altered

    def _altered_text(self, text: str) -> str:
        if _is_a_path(text):
            return text
        if self._way == "order":
            return self._in_another_order(text)
        parts = WORD.split(text)
        parts[1::2] = map(self._word, parts[1::2])
        altered = "".join(parts)
        lines = text.splitlines(keepends=True) if text.endswith("\n") else []
        return "".join(sorted(altered.splitlines(keepends=True))) if _is_sorted(lines) else altered

    def _altered_word(self, word: str) -> str:
        if word.isdigit():
            is_kept = self._way == "numbers" and len(word) < 3
            return word if is_kept else word[0] + word[1:].translate(self._table)
        if len(word) == 1 or word.lower() in self._kept:
            return word
        if not word.isalpha():
            return "".join(map(self._word, re.findall(r"[0-9]+|[^0-9]+", word)))
        if self._way == "numbers":
            return word
        altered = word.translate(self._table)
        return f"{altered[0]} {altered[2:]}" if self._way == "gaps" and len(word) > 2 else altered

    def _in_another_order(self, text: str) -> str:
        """The first and the last part stay, since they may be a heading and an end."""
        for gap in ("\n", " ", ""):
            parts = text.split(gap) if gap else list(text)
            if len(parts) > _LONGEST_RECORD:
                return gap.join([parts[0], *self._rotated(parts[1:-1]), parts[-1]])
        return text

    def _sequence(self, items: Sequence[Any]) -> Any:
        altered = list(map(self.value, items))
        if any(map(operator.is_not, altered, items)):
            if type(items[0]) is str and _is_sorted(items):
                altered.sort()
        elif len(items) > _LONGEST_RECORD and len(set(map(type, items))) == 1:
            altered = self._rotated(altered)
        if all(map(operator.is_, altered, items)):
            return items
        return altered if type(items) is list else tuple(altered)

    def _rotated(self, items: list[Any]) -> list[Any]:
        turn = 1 + self._turn % (len(items) - 1)
        return items if _is_sorted(items) else items[turn:] + items[:turn]

    def _set(self, items: Any) -> Any:
        altered = list(map(self.value, items))
        return type(items)(altered) if any(map(operator.is_not, altered, items)) else items

    def _mapping(self, mapping: dict[Any, Any]) -> dict[Any, Any]:
        keys, values = list(map(self.value, mapping)), list(map(self.value, mapping.values()))
        is_altered = any(map(operator.is_not, [*keys, *values], [*mapping, *mapping.values()]))
        return {key: values[place] for place, key in enumerate(keys)} if is_altered else mapping

    def _array(self, array: Any) -> Any:
        numpy = sys.modules.get("numpy")
        if not numpy or type(array) is not getattr(numpy, "ndarray", None) or not array.ndim or len(array) < 2:
            return array
        if array.dtype.kind in "fc" and self._way != "order":
            return array * array.dtype.type(self._real(1.0))
        if array.dtype.kind not in "biufcSU" or (array.ndim == 1 and (array[:-1] <= array[1:]).all()):
            return array
        return numpy.roll(array, 1 + self._turn % (len(array) - 1), axis=0)


def _cycle(signs: str, draw: random.Random) -> dict[str, str]:
    """Return a permutation that leaves no sign in its place."""
    order = draw.sample(signs, len(signs))
    return {sign: order[place - 1] for place, sign in enumerate(order)}


def _is_sorted(items: Sequence[Any]) -> bool:
    """Code may rely on that, as a binary search does."""
    if len(items) <= _LONGEST_RECORD or set(map(type, items)) not in ({int}, {float}, {str}):
        return False
    return all(map(operator.le, items, items[1:]))


def _is_a_path(text: str) -> bool:
    if len(text) > _LONGEST_PATH or "\0" in text:
        return False
    return os.path.exists(text) or os.path.isdir(text.rpartition("/")[0])

"""The ways to vary a file, and the order in which to try them."""

import re
from collections.abc import Callable, Iterator, Sequence
from random import Random

from verifier.behaviour.inputs.answers import Input
from verifier.behaviour.inputs.cutting import RECORD, is_binary

Mutation = Callable[[bytes, Random], bytes]
Stack = Sequence[Mutation]
"""Mutations that share one run. Shrinking finds out which of them matters."""

LARGEST = 2**18
_WORD = re.compile(rb"[A-Za-z]+")
_NUMBER = re.compile(rb"(?<![\w.])-?\d+(?:\.\d+)?(?![\w.])")
_SPACE = re.compile(rb" ")
_LINE = re.compile(rb"^.*\n", re.MULTILINE)
_ANYWHERE = re.compile(rb"\b|\A")


def at_one(pattern: re.Pattern[bytes], change: Callable[[bytes, Random], bytes]) -> Mutation:
    """Change one match of the pattern. A file that has none is left as it is."""

    def mutate(content: bytes, random: Random) -> bytes:
        if not (matches := list(pattern.finditer(content))):
            return content
        found = random.choice(matches)
        return content[: found.start()] + change(found[0], random) + content[found.end() :]

    return mutate


def _or_anywhere(mutation: Mutation, text: bytes) -> Mutation:
    elsewhere = at_one(_ANYWHERE, lambda *_: text)
    return lambda content, random: (
        changed if (changed := mutation(content, random)) != content else elsewhere(content, random)
    )


def in_a_word(text: bytes) -> Mutation:
    def insert(word: bytes, random: Random) -> bytes:
        place = random.choice([0, len(word) // 2, len(word) // 2, len(word)])
        return word[:place] + text + word[place:]

    return _or_anywhere(at_one(_WORD, insert), text)


def for_a_word(text: bytes) -> Mutation:
    return _or_anywhere(at_one(_WORD, lambda *_: text), text)


def for_a_number(text: bytes) -> Mutation:
    return at_one(_NUMBER, lambda *_: text)


def _for_a_space(text: bytes) -> Mutation:
    return _or_anywhere(at_one(_SPACE, lambda *_: text), text)


def starting_a_line(text: bytes) -> Mutation:
    return at_one(_LINE, lambda line, _: text + line)


def word_of(size: int) -> Mutation:
    return at_one(_WORD, lambda word, _: word[:1] * size)


def more_lines(count: int) -> Mutation:
    return at_one(_LINE, lambda line, _: line * min(count, LARGEST // len(line)))


def _everywhere(old: bytes, new: bytes) -> Mutation:
    return lambda content, _: content.replace(old, new)


def _swapped_lines(content: bytes, random: Random) -> bytes:
    lines = _LINE.findall(content)
    return b"".join(random.sample(lines, len(lines))) + content[content.rfind(b"\n") + 1 :]


def _twin_in_capitals(line: bytes, random: Random) -> bytes:
    return line + at_one(_WORD, lambda word, _: word.swapcase())(line, random)


def _each(make: Callable[[bytes], Mutation], *texts: str) -> list[Mutation]:
    return [make(text.encode(errors="surrogateescape")) for text in texts]


_WHITE_SPACE = [
    *_each(_for_a_space, "\t", "  ", "\v", "\f"),
    *_each(starting_a_line, " ", "\t", "\n", " \n"),
    at_one(_LINE, lambda line, _: line[:-1] + b" \n"),
]
_NO_FINAL_NEWLINE: list[Mutation] = [lambda content, _: content.rstrip(b"\r\n")]
_ORDER_AND_CASE = [
    more_lines(2),
    more_lines(3),
    _swapped_lines,
    at_one(_LINE, _twin_in_capitals),
    at_one(_WORD, lambda word, _: word.upper()),
    at_one(_WORD, lambda word, _: word.title()),
]
_UNICODE = [
    *_each(in_a_word, "\xe9", "\xc9", "e\u0301", "\xdf", "\u0130", "\u4e2d", "\U0001f600", "\u0663", "\xb2"),
    *_each(_for_a_space, "\xa0", "\u2028", "\x85"),
]
_SIGNS = [
    *_each(for_a_number, "0", "-1", "007", "+5", "-0"),
    at_one(_NUMBER, lambda number, _: b"-" + number.lstrip(b"-")),
]
_OTHER_NUMBERS = _each(for_a_number, "0.5", "1e3", "1_0", "0x10", "\u0663", "")
_EXTREMES = _each(for_a_number, *map(str, (256, 65536, 2**31 - 1, -(2**31), 2**32, 2**53 + 1, 2**63, 10**20)))
_PUNCTUATION = _each(in_a_word, "'", "-", "_", ".", "7", "<", "&", "%", "/", ":", "=", "#")
_QUOTING = [
    *_each(in_a_word, '"', '\\"', '""', "\\", "\\\\", "\\n", "\\u00e9", ","),
    at_one(_WORD, lambda word, _: b'"%s, %s"' % (word, word)),
    at_one(_WORD, lambda *_: b""),
]
_INVALID = _each(in_a_word, "\udcff", "\udcc3", "\0", "\x1c", "\x7f")
_LONG = [word_of(300), word_of(4097), word_of(2**17 + 1), more_lines(300)]
"""The longest word fills a buffer of 64 KiB, wherever it begins."""
_EMPTY: Mutation = lambda *_: b""  # noqa: E731

_OF_TEXT: list[Stack] = [
    [*_WHITE_SPACE, *_NO_FINAL_NEWLINE],
    [*_UNICODE, *_ORDER_AND_CASE],
    [*_SIGNS, *_PUNCTUATION, _everywhere(b"\n", b"\r\n")],
    [_EMPTY],
    _QUOTING,
    _EXTREMES,
    [lambda content, random: content[: random.randrange(len(content) + 1)]],
    _INVALID,
    _LONG,
    _OTHER_NUMBERS,
    [lambda content, _: b"\xef\xbb\xbf" + content],
    [_everywhere(b"\n", b"\r")],
    [lambda content, _: b"".join(content.partition(b"\n")[:2])],
    [lambda *_: b"\n"],
]
"""A slow command gets through only the first few, so those hold the most."""


def _records(change: Callable[[list[bytes], Random], list[bytes]]) -> Mutation:
    def mutate(content: bytes, random: Random) -> bytes:
        end = len(content) - len(content) % RECORD
        records = [content[start : start + RECORD] for start in range(0, end, RECORD)]
        return b"".join(change(records, random)) + content[end:] if records else content

    return mutate


_OF_BINARY: list[Stack] = [
    [_records(lambda records, random: records[: random.randint(1, len(records))])],
    [_records(lambda records, random: random.choices(records, k=len(records)))],
    [_records(lambda records, random: [random.choice([each, each, bytes(RECORD)]) for each in records])],
    [_EMPTY],
    [_records(lambda records, _: records[:1])],
    [_records(lambda records, _: records[::-1])],
    [_records(lambda records, _: records[:1] * len(records))],
]
"""Any other bytes would be garbage, such as NaN where a program was promised numbers."""


def stacks_for(seed: Input, random: Random, rounds_numbers: bool) -> Iterator[Stack]:
    """Yield each family of mutations, and then mixtures without end.

    Extremes blow up the rounding error that a task with a tolerance has allowed, so it gets none.
    """
    kinds = {is_binary(content) for content in seed.files.values()}
    families = _OF_BINARY if kinds == {True} else _OF_TEXT
    families = [family for family in families if not (rounds_numbers and family is _EXTREMES)]
    yield from families
    mutations = [each for family in families for each in family if each is not _EMPTY]
    while True:
        random.shuffle(mutations)
        yield from (mutations[start : start + 3] for start in range(0, len(mutations), 3))


def mutated(seed: Input, stack: Stack, random: Random) -> Input:
    """Vary one of the files. A binary one is passed over if there is text."""
    names = [name for name, content in seed.files.items() if not is_binary(content)] or list(seed.files)
    content = seed.files[name := random.choice(names)]
    for mutation in stack:
        if len(changed := mutation(content, random)) <= LARGEST:
            content = changed
    return seed.with_file(name, content)

"""Varies a text in the ways that a faster parser tends to forget."""

import re
from collections.abc import Callable, Sequence
from random import Random
from urllib.parse import quote

_SPACES = (
    " ", "  ", "\t", "\n", "\r", "\r\n", "\n\n", "\x0b", "\x0c", "\x1c", "\x1f", "\x85", "\xa0", "\u2003", "\u2028",
    "\u3000",
)  # fmt: skip
_DIGITS = "0019\u0663\uff13\xb2\u0967\xbd"
_LETTERS = "aZ_\xe9\xc9\xdf\u0130\u0131\u017f\u212a\u03a3\u03c2\u01c5\ufb01\u4e2d\u0416\xaa\uff21"
"""Most of these change their length, or become ASCII, when their case is changed."""
_SIGNS = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
_OTHERS = (
    "\x00", "\x01", "\x1b", "\x7f", "\u0301", "\u200b", "\ufeff", "\ufffd", "\u2014", "\u201c", "\xa3", "\U0001f600",
)  # fmt: skip
_NUMBERS = (
    "0", "00", "1", "01", "9", "10", "007", "-1", "+1", "1_0", "1.0", "1.", ".5", "1e3", "0x1f", "60", "100", "256",
    "65536", "9" * 20,
)  # fmt: skip
_ENTITIES = ("&amp;", "&lt;", "&gt;", "&nbsp;", "&quot;", "&amp;lt;", "&copy")
_TOKEN = re.compile(r"[^\W\d_]+|\d+|\r\n|[\s\S]")
_LONG = 200
_MOST_FROM_THE_CHANGE = 400


class Texts:
    """`literals` come from the change, and `examples` from the recorded calls."""

    def __init__(self, random: Random, literals: Sequence[str], examples: Sequence[str]) -> None:
        self._random, self._examples = random, examples or ["a"]
        short = [each for each in literals if 0 < len(each) <= 20]
        parts = [part for each in literals[:_MOST_FROM_THE_CHANGE] for part in _TOKEN.findall(each[:_LONG])]
        self._from_the_change = sorted({*short, *parts})
        self._ways: list[Callable[[list[str], int], None]] = [
            *[self._insert] * 4,
            *[self._replace_by_a_like_one] * 4,
            *[self._add_at_an_end] * 2,
            *[self._delete] * 2,
            *[self._repeat] * 2,
            *[self._replace] * 2,
            *[self._splice] * 2,
            self._change_case,
            self._change_each,
            self._escape,
            self._cut,
            self._move,
            self._vary_a_line,
        ]

    def varied(self, text: str) -> str:
        random = self._random
        if len(text) > _LONG and random.random() < 0.85:
            text = self.part_of(text)
        if random.random() < 0.02:
            return random.choice(["", self._token(), self._token() + self._token()])
        tokens = _TOKEN.findall(text) or [""]
        random.choice(self._ways)(tokens, random.randrange(len(tokens)))
        return "".join(tokens)

    def part_of(self, text: str) -> str:
        """Return a few whole lines, or else a few words."""
        lines = text.splitlines(keepends=True)
        pieces = lines if len(lines) > 2 else re.findall(r"\S*\s*", text) if " " in text else list(text)
        start = self._random.choice([0, self._random.randrange(len(pieces))])
        return "".join(pieces[start : start + self._random.randint(1, 12)])

    def _token(self) -> str:
        random = self._random
        kinds = [_SPACES, _SPACES, _SIGNS, _SIGNS, _DIGITS, _LETTERS, _OTHERS, *[self._from_the_change] * 3]
        if random.random() < 0.15:
            tokens = _TOKEN.findall(random.choice(self._examples)[: 5 * _LONG]) or [""]
            return "".join(tokens[(start := random.randrange(len(tokens))) : start + random.randint(1, 4)])
        return random.choice(random.choice(kinds) or _SIGNS)

    def _like(self, token: str) -> str:
        random, at = self._random, self._random.randrange(len(token) or 1)
        if token.isspace():
            return random.choice(_SPACES)
        if token.isdigit() and random.random() < 0.6:
            as_wide = [digit * len(token) for digit in "009"] + ["".join(random.choices("0123456789", k=len(token)))]
            return random.choice(random.choice([[*_NUMBERS, f"0{token}", f"{token}0"], as_wide]))
        if token.isalnum():
            return token[:at] + random.choice(_DIGITS if token.isdigit() else _LETTERS) + token[at + 1 :]
        return random.choice(random.choice([_SIGNS, self._from_the_change or _SIGNS]))

    def _insert(self, tokens: list[str], at: int) -> None:
        inside = self._random.choice([0, 0, self._random.randint(0, len(tokens[at]))])
        tokens[at] = tokens[at][:inside] + self._token() + tokens[at][inside:]

    def _add_at_an_end(self, tokens: list[str], at: int) -> None:
        token = self._random.choice([self._token(), self._random.choice(_SPACES), self._random.choice(" \n")])
        tokens.insert(self._random.choice([0, len(tokens)]), token)

    def _replace_by_a_like_one(self, tokens: list[str], at: int) -> None:
        tokens[at] = self._like(tokens[at])

    def _replace(self, tokens: list[str], at: int) -> None:
        tokens[at] = self._random.choice([self._token(), self._random.choice(tokens)])

    def _change_each(self, tokens: list[str], at: int) -> None:
        old, new = tokens[at], self._like(tokens[at])
        tokens[:] = [new if each == old else each for each in tokens]

    def _escape(self, tokens: list[str], at: int) -> None:
        """Write a character as HTML, a URL or a string literal would."""
        char = self._random.choice([tokens[at][:1] or " ", self._token()[:1] or " ", *" \n"])
        escapes = [
            f"&#{ord(char)};",
            f"&#x{ord(char):x};",
            self._random.choice(_ENTITIES),
            quote(char, errors="replace"),
        ]
        escapes += [f"%{ord(char) % 256:02x}", f"\\{char}", f"\\u{ord(char):04x}", ascii(char)[1:-1]]
        tokens[at] = self._random.choice(escapes) + self._random.choice(["", tokens[at]])

    def _change_case(self, tokens: list[str], at: int) -> None:
        change = self._random.choice([str.upper, str.lower, str.title, str.swapcase])
        words = [place for place, each in enumerate(tokens) if each.isalpha()] or [at]
        for place in self._random.choice([words, [self._random.choice(words)]]):
            tokens[place] = change(tokens[place])

    def _delete(self, tokens: list[str], at: int) -> None:
        del tokens[at : at + self._random.choice([1, 1, 2, 4])]

    def _cut(self, tokens: list[str], at: int) -> None:
        tokens[:] = self._random.choice([tokens[:at], tokens[at:], ["".join(tokens)[:-1]]])

    def _repeat(self, tokens: list[str], at: int) -> None:
        tokens[at:at] = tokens[at : at + self._random.choice([1, 1, 2, 4, 8])] * self._random.choice(
            [1, 1, 1, 2, 3, 9, 40]
        )

    def _move(self, tokens: list[str], at: int) -> None:
        other = self._random.randrange(len(tokens))
        tokens[at], tokens[other] = tokens[other], tokens[at]

    def _splice(self, tokens: list[str], at: int) -> None:
        example = self._random.choice(self._examples)
        others = _TOKEN.findall(self.part_of(example) if len(example) > _LONG else example) or [""]
        start = self._random.choice([0, self._random.randrange(len(others))])
        tokens[at : self._random.choice([at, at + 1, len(tokens)])] = others[start:]

    def _vary_a_line(self, tokens: list[str], at: int) -> None:
        lines = "".join(tokens).splitlines(keepends=True) or [""]
        line, to = self._random.choice(lines), self._random.randint(0, len(lines))
        lines.insert(to, self._random.choice([line, " " + line, "    " + line, "\t" + line, "\n"]))
        tokens[:] = lines

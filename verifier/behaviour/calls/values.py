"""Varies the source of a value. It keeps its type, and so does all that is in it."""

import math
from collections.abc import Sequence
from random import Random

from verifier.behaviour.calls.literals import Literal, container, literals_in, spelled
from verifier.behaviour.calls.texts import Texts

_LIMITS = (2**7, 2**8, 2**15, 2**16, 2**31, 2**32, 2**53, 2**63, 2**64, 10**15, 10**18, 10**24, 10**30, 10**100)
_FLOATS = (
    0.0, -0.0, 1.0, -1.0, 0.1, 0.5, 1.5, 2.5, 0.05, 0.999999, 1e-9, 1e16, 1e308, 5e-324, math.inf, -math.inf, math.nan,
)  # fmt: skip
_SIZES = (9, 17, 33, 65, 130, 260, 1030)
"""Each lies past a threshold at which a fast path often begins."""
_LARGEST_SIZE = 70_000
_FEW = 12
_MODEST = 300
_CONTAINERS = ("list", "tuple", "set", "dict")


class Values:
    def __init__(self, random: Random, texts: Texts, numbers: Sequence[int]) -> None:
        self._random, self._texts, self._numbers = random, texts, numbers or [1]
        self._sizes = [each + 1 for each in numbers if 4 < each < _LARGEST_SIZE] or _SIZES
        self.is_modest = False
        """Numbers and sizes stay small, for a function whose time grows with them."""

    def varied(self, source: str, nearby: Sequence[str] = ()) -> str:
        """Vary one literal in the source. It may become a copy of one that is `nearby`."""
        if not (literals := literals_in(source)):
            return source
        random = self._random
        containers = [each for each in literals if each.kind in _CONTAINERS and not each.is_a_record]
        literal = random.choice(random.choice([containers[:1], containers, literals, literals]) or literals)
        copy = self._copy_for(literal, random.choice([source, *nearby])) if random.random() < 0.15 else ""
        return source[: literal.start] + (copy or self._another(literal, source)) + source[literal.end :]

    def borrowed(self, source: str, nearby: Sequence[str]) -> str:
        """Put a copy of a literal that is `nearby` in the place of one in the source."""
        if not (literals := literals_in(source)) or not nearby:
            return source
        literal = self._random.choice(literals)
        copies = [copy for other in self._random.choices(nearby, k=4) if (copy := self._copy_for(literal, other))]
        return source[: literal.start] + copies[0] + source[literal.end :] if copies else source

    def _copy_for(self, literal: Literal, other: str) -> str:
        alike = [each for each in literals_in(other) if each.kind == literal.kind and each.kind not in _CONTAINERS]
        return other[(chosen := self._random.choice(alike)).start : chosen.end] if alike else ""

    def cut_down(self, source: str) -> str:
        """Return the source with small numbers, short texts and few items."""
        while long := next((each for each in literals_in(source) if len(each.items) > _FEW), None):
            few = [source[start:end] for start, end in long.items[:_FEW]]
            source = source[: long.start] + container(long.kind, few) + source[long.end :]
        scalars = [each for each in literals_in(source) if each.kind in ("int", "str")]
        for literal in sorted(scalars, key=lambda each: -each.start):
            if isinstance(value := literal.value, int) and abs(value) > 100:
                source = source[: literal.start] + str(self._random.randint(2, 60)) + source[literal.end :]
            elif isinstance(value, str) and len(value) > 100:
                source = source[: literal.start] + ascii(self._texts.part_of(value)) + source[literal.end :]
        return source

    def _another(self, literal: Literal, source: str) -> str:
        match literal.value:
            case bool(value):
                return str(not value)
            case int(value):
                return str(self._integer(value))
            case float(value):
                return spelled(self._float(value))
            case str(value) | bytes(value) if value and self._random.random() < 0.02:
                return f"{value[:40]!a} * {self._size() // len(value[:40]) + 1}"
            case str(value):
                return ascii(self._texts.varied(value))
            case bytes(value):
                text = self._texts.varied(value.decode(errors="surrogateescape"))
                invalid = self._random.choice([b""] * 12 + [b"\xff", b"\xc3"])
                return ascii(text.encode(errors="surrogateescape") + invalid)
        if literal.kind not in _CONTAINERS or not literal.items:
            return source[literal.start : literal.end]
        return self._container(literal, [source[start:end] for start, end in literal.items])

    def _integer(self, value: int) -> int:
        random, near = self._random, self._random.choice([-1, 0, 1])
        power = random.choice([10 ** random.randint(1, 13), 1024 ** random.randint(1, 5), random.choice(_LIMITS)])
        number = random.choice([
            near, near, value + (near or 2), value + (near or -2), -value, 2 * value, value // 2,
            random.randint(-4, 12), random.randint(2, 12), random.randrange(130), random.choice(self._numbers) + near,
            random.choice(self._numbers) * random.choice([-1, 1, 2, 10, random.randrange(20)]) + near,
            random.choice([power + near, -power + near, power - power // 20_000, power * random.randrange(40) // 20]),
            random.randrange(10 ** random.randint(2, 12)), value + 100 * random.randint(-2, 10),
        ])  # fmt: skip
        return random.randint(-3, 40) if self.is_modest and abs(number) > _MODEST else number

    def _float(self, value: float) -> float:
        random = self._random
        whole = float(self._integer(int(value) if abs(value) < 1e18 else 0))
        return random.choice([
            random.choice(_FLOATS), random.choice(_FLOATS), -value, value * 10.0 ** random.randint(-9, 9), whole,
            whole + random.choice([0.5, 0.05, 0.005, 0.95, 0.1]), value + random.random(), value / 3,
            math.nextafter(value, random.choice([0, math.inf])), round(random.uniform(-10, 1000), random.randint(1, 4)),
        ])  # fmt: skip

    def _container(self, literal: Literal, items: list[str]) -> str:
        random, kind = self._random, literal.kind
        at, to = random.randrange(len(items)), random.randint(0, len(items))
        if literal.is_a_record:
            items[at] = self.varied(items[at], items)
            return container(kind, items)
        match random.choice(
            ["drop", "cut", "few", "repeat", "repeat", "add", "add", "more", "order", "order", "large"]
        ):
            case "drop":
                del items[at]
            case "cut":
                items = random.choice([items[:at], items[at:], []])
            case "few":
                items = random.choices(items, k=random.randint(1, 4))
            case "repeat":
                items[to:to] = [items[at]] * random.choice([1, 1, 2])
            case "add":
                items.insert(to, self._item_like(items, kind))
            case "more":
                items += [self._item_like(items, kind) for _ in range(random.randint(2, 14))]
            case "order":
                items = random.choice([items[::-1], random.sample(items, len(items))])
            case "large" if kind in ("list", "tuple") and random.random() < 0.5:
                return self._large(kind, items)
        return container(kind, items)

    def _item_like(self, items: list[str], kind: str) -> str:
        if kind != "dict":
            return self.varied(self._random.choice(items), items)
        pair = f"{{{self._random.choice(items)}}}"
        if not (key := literals_in(pair)[1:2]):
            return pair[1:-1]
        return pair[1 : key[0].start] + self._another(key[0], pair) + pair[key[0].end : -1]

    def _large(self, kind: str, items: list[str]) -> str:
        size = self._size()
        if items[0].isdigit() and self._random.random() < 0.7:
            return f"{kind}(i * 7919 % {self._random.choice([7, size // 2 + 1, 10007])} for i in range({size}))"
        return f"{container(kind, items[:12])} * {size // len(items[:12]) + 1}"

    def _size(self) -> int:
        return min(
            self._random.choice(self._random.choice([_SIZES, self._sizes])), 300 if self.is_modest else _LARGEST_SIZE
        )

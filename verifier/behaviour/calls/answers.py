"""Finds where the new version's answers to a script differ from the old one's."""

import ast
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct

from tasks.same_output.compare import Tolerance, in_values
from verifier.behaviour.version import Version

_UNFINISHED = ("endless", "crashes")
_MOST_SHOWN = 8


class Node(Struct, frozen=True, array_like=True):
    """What a caller can see of a value. tasks/drivers/waggle_behaviour/observation.py writes it."""

    type: str
    text: str = ""
    items: "tuple[Node, ...]" = ()
    attributes: "dict[str, Node]" = {}

    @property
    def place(self) -> str:
        """Return where an exception came from, if no `raise` of the project's threw it."""
        return f"{self.text} {self.items[0].text}" if self.type == "raises" and self.items else ""

    def __str__(self) -> str:
        if self.type in _UNFINISHED:
            return {"endless": "does not end in time", "crashes": "ends its process"}[self.type]
        if self.type in ("raises", "prints"):
            return f"{self.type} {self.text}"
        inside = ", ".join([*map(str, self.items[:_MOST_SHOWN]), *["..."] * bool(self.items[_MOST_SHOWN:])])
        return f"{self.type}({inside or self.text})"


class Difference(NamedTuple):
    line: int
    path: str
    """An expression for the part that differs, with `{}` for the line's value. It ends at the last attribute."""
    old: Node
    new: Node


class Judge(NamedTuple):
    tolerance: Tolerance
    meant: Collection[str] = ()
    """The places from which the tests have seen an exception come. Such a one is no accident."""
    accepted: Collection[str] = ()
    """The names that the user has accepted. One of a property covers it wherever an object is looked at."""

    def is_an_accident(self, node: Node) -> bool:
        node = node.items[0] if node.type == "prints" and node.items else node
        return node.type in _UNFINISHED or bool(node.place and node.place not in self.meant)

    def differences(self, old: Sequence[Node], new: Sequence[Node]) -> Iterator[Difference]:
        """A script that did not end has only one answer, which is then held against the old version's last."""
        if old and new and new[0].type in _UNFINISHED:
            if not any(map(self.is_an_accident, old)):
                yield Difference(len(old) - 1, "{}", old[-1], new[0])
            return
        for line, (before, after) in enumerate(zip(old, new, strict=False)):
            for path, one, other in self._between(before, after, "{}", "{}"):
                yield Difference(line, path, one, other)

    def _between(self, old: Node, new: Node, here: str, path: str) -> Iterator[tuple[str, Node, Node]]:
        if old == new or "?" in (old.type, new.type) or self.is_an_accident(old):
            return
        is_whole = "?" not in (old.text, new.text)
        if old.type != new.type or (is_whole and not self._is_the_same_text(old, new)):
            yield path, old, new
            return
        if is_whole and old.type != "raises":
            for at, (one, other) in enumerate(zip(old.items, new.items, strict=False)):
                inner = here and _item(old, here, at)
                yield from self._between(one, other, inner, path)
            is_cut = bool(old.items) and self.is_an_accident(old.items[-1])
            if len(old.items) != len(new.items) and not is_cut:
                yield path, old, new
        for name, one in old.attributes.items():
            inner = here and (f"{name[:-1]}{here})" if name.endswith("()") else f"{here}.{name}")
            member = f".{old.type}.{f'__{name[:-2]}__' if name.endswith('()') else name}"
            is_accepted = any(each.partition("/")[0].endswith(member) for each in self.accepted)
            if (name in new.attributes or is_whole) and not is_accepted:
                yield from self._between(one, new.attributes.get(name, Node("nothing")), inner, inner or path)

    def _is_the_same_text(self, old: Node, new: Node) -> bool:
        if old.text == new.text:
            return True
        with suppress(ValueError, SyntaxError, MemoryError, RecursionError, OverflowError):
            if old.type in ("float", "complex"):
                return self.tolerance.allows(complex(new.text), complex(old.text))
            if old.type in ("str", "prints") and any(self.tolerance):
                return not in_values(ast.literal_eval(new.text), ast.literal_eval(old.text), self.tolerance, "")
        return False


def tolerance_of(old: Version) -> Tolerance:
    rules = old.context.prepared.spec.judge
    return Tolerance(rules.tolerance, rules.absolute_tolerance, rules.ignore_lines)


def _item(node: Node, here: str, at: int) -> str:
    """Return an expression for an item, or "" if it has no fixed place."""
    if node.type in ("list", "tuple"):
        return f"{here}[{at}]"
    if node.type == "dict" or node.text == "mapping":
        return f"list({here}.items())[{at}]"
    if node.type == "coroutine":
        return f"asyncio.run({here})"
    if node.type == "iterator":
        return f"[each for _, each in zip(range({at + 1}), {here})][{at}]" if at else f"next({here})"
    return f"list({here})[{at}]" if node.attributes else ""

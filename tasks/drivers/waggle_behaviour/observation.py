"""Turns a value into plain data that shows all that a caller can see of it, and nothing private.

A node is `[type, text, items, attributes]`, without those at the end that it lacks. The type `?` stands for what was
not looked at, and matches anything. The text `?` says so of an object's items and other attributes.
"""

from __future__ import annotations

import dis
import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Set, Sized
from enum import Enum
from functools import cached_property, lru_cache, partial
from itertools import islice
from types import CoroutineType, MemberDescriptorType, ModuleType
from typing import Any, cast

Node = Any
UNSEEN = ["?"]
_MOST_NODES = 1500
_MOST_OBJECTS = 25
"""Reading an object's properties runs the project's code, which costs far more than a node does."""
_DEEPEST = 40
_MOST_ITEMS = 200
"""An iterator may never end."""
_LONGEST = 30_000
_SCALARS = frozenset({type(None), bool, int, str, bytes})
_ADDRESS = re.compile(r"\b0x[0-9a-f]{7,}")
_RAISE = dis.opmap["RAISE_VARARGS"]
ROOT = os.path.realpath(os.environ.get("WAGGLE_ROOT", ".")) + os.sep


def observe(value: Any, may_use_up: bool = True) -> Node:
    return _Observer().node(value, 0, may_use_up)


def raised(problem: BaseException) -> Node:
    """Return the node of an exception. Unless a `raise` of the project's own threw it, it has the place as an item."""
    trace = problem.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    assert trace
    code = trace.tb_frame.f_code
    kind: Any = type(problem)
    is_thrown = _is_inside(code.co_filename) and code.co_code[trace.tb_lasti] == _RAISE and kind is not AssertionError
    if is_thrown or _is_ours(kind):
        return ["raises", _name(kind)]
    return ["raises", _name(kind), [["at", f"{os.path.basename(code.co_filename)}:{trace.tb_lineno}"]]]


def without_paths(text: str) -> str:
    return text.replace(ROOT[:-1], "WORKSPACE").replace(os.environ["HOME"], "HOME") if "/" in text else text


class _Observer:
    def __init__(self) -> None:
        self._nodes, self._objects = 0, 0
        self._around: set[int] = set()

    def node(self, value: Any, depth: int, may_use_up: bool) -> Node:
        kind: Any = type(value)
        if kind in _SCALARS or kind is float or kind is complex:
            return [kind.__name__, _text(value)]
        self._nodes += 1
        if self._nodes > _MOST_NODES or depth > _DEEPEST:
            return UNSEEN
        if kind is list or kind is tuple:
            if len(value) > 8 and _SCALARS.issuperset(map(type, value)):
                return [kind.__name__, "", [["items", _text(list(value))]]]
            return [kind.__name__, "", self._items(value, depth, may_use_up, _MOST_NODES)]
        if kind is dict:
            return ["dict", "", self._items(value.items(), depth, may_use_up, _MOST_NODES)]
        if kind is set or kind is frozenset:
            return [kind.__name__, "", self._members(value, depth)]
        if isinstance(value, Enum):
            return [_name(kind), str(value.name)]
        if isinstance(value, type):
            return ["type", _name(cast(Any, value))]
        if isinstance(value, (ModuleType, re.Pattern)) or (callable(value) and not _is_ours(kind)):
            return ["code"]
        if id(value) in self._around:
            return UNSEEN
        self._around.add(id(value))
        try:
            return self._object(value, depth, may_use_up)
        finally:
            self._around.discard(id(value))

    def _object(self, value: Any, depth: int, may_use_up: bool) -> Node:
        kind: Any = type(value)
        if kind is CoroutineType:
            import asyncio

            return ["coroutine", "", [self._read(partial(asyncio.run, value), depth, True)]] if may_use_up else UNSEEN
        if hasattr(kind, "getvalue") and not _is_ours(kind):
            return [_name(kind), "", [self._read(value.getvalue, depth), self._read(value.tell, depth)]]
        if isinstance(value, Iterator):
            return ["iterator", "", self._items(value, depth, may_use_up, _MOST_ITEMS)] if may_use_up else UNSEEN
        if not _is_ours(kind):
            return self._foreign(value, depth, may_use_up)
        self._objects += 1
        own = [show for show in (repr, str) if _overrides(kind, f"__{show.__name__}__")]
        texts = {f"{show.__name__}()": self._read(partial(_without_addresses, show, value), depth) for show in own}
        if self._objects > _MOST_OBJECTS:
            return [_name(kind), "?", [], texts]
        names = sorted({*_properties(kind), *(name for name in getattr(value, "__dict__", ()) if name[:1] != "_")})
        items = self._contents(value, depth, may_use_up)
        attributes = {name: self._read(partial(getattr, value, name), depth) for name in names}
        return [_name(kind), "mapping" if isinstance(value, Mapping) else "", items, {**attributes, **texts}]

    def _foreign(self, value: Any, depth: int, may_use_up: bool) -> Node:
        """Observe an object of the standard library, or of a dependency."""
        kind: Any = type(value)
        if kind.__module__.startswith("pandas") and hasattr(value, "index") and hasattr(value, "dtypes"):
            parts = value.to_dict("list") if kind.__name__ == "DataFrame" else [value.name, value.tolist()]
            return [kind.__name__, str(value.dtypes), self._items([value.index.tolist(), parts], depth, False, 2)]
        dense = value.toarray() if hasattr(kind, "toarray") else value
        if hasattr(dense, "tolist") and hasattr(dense, "dtype"):
            about = f"{dense.dtype} {tuple(dense.shape)}"
            return [kind.__name__, about, [self.node(dense.tolist(), depth + 1, False)]]
        if isinstance(value, Sized) and isinstance(value, Iterable) and kind not in (range, bytearray):
            return [_name(kind), "", self._contents(value, depth, may_use_up)]
        if kind.__repr__ is object.__repr__:
            return [_name(kind)]
        return [_name(kind), _ADDRESS.sub("0x", _text(value))]

    def _contents(self, value: Any, depth: int, may_use_up: bool) -> list[Node]:
        try:
            for plain in (str, bytes, int, float):
                if isinstance(value, plain):
                    return [self.node(plain.__getnewargs__(value)[0], depth, False)]  # type: ignore[arg-type]
            if isinstance(value, Mapping):
                return self._items(value.items(), depth, may_use_up, _MOST_ITEMS)
            if isinstance(value, Set):
                return self._members(value, depth)
            if isinstance(value, Iterable) and (isinstance(value, Sized) or (may_use_up and not depth)):
                return self._items(value, depth, may_use_up, _MOST_ITEMS)
        except Exception as problem:
            return [raised(problem)]
        return []

    def _items(self, values: Iterable[Any], depth: int, may_use_up: bool, most: int) -> list[Node]:
        nodes = []
        try:
            for value in islice(values, most):
                self._nodes += 1
                nodes.append(self.node(value, depth + 1, may_use_up))
        except Exception as problem:
            nodes.append(raised(problem))
        return nodes

    def _members(self, values: Iterable[Any], depth: int) -> list[Node]:
        """Each member gets an observer of its own, so that what is seen of it does not depend on the order."""
        members = list(islice(values, _MOST_NODES))
        if len(members) == _MOST_NODES or depth > _DEEPEST // 4:
            return [UNSEEN]
        return sorted((self._member(each, depth) for each in members), key=repr)

    def _member(self, value: Any, depth: int) -> Node:
        observer = _Observer()
        observer._objects = _MOST_OBJECTS
        return observer.node(value, depth + 1, False)

    def _read(self, get: Any, depth: int, may_use_up: bool = False) -> Node:
        try:
            return self.node(get(), depth + 1, may_use_up)
        except Exception as problem:
            return raised(problem)


def _overrides(kind: Any, name: str) -> bool:
    return getattr(kind, name) is not getattr(object, name)


def _without_addresses(show: Any, value: Any) -> str:
    return _ADDRESS.sub("0x", show(value).replace(str(id(value)), "id"))


def _text(value: Any) -> str:
    try:
        text = without_paths(ascii(value))
    except ValueError:  # Python refuses to write a huge number in decimal.
        text = hex(value) if type(value) is int else "too large"
    return text if len(text) < _LONGEST else f"{text[:100]}... sha256 {hashlib.sha256(text.encode()).hexdigest()}"


@lru_cache(maxsize=4096)
def _name(kind: Any) -> str:
    """A private class may be renamed, so it goes by its first public base."""
    public = next(each for each in kind.__mro__ if not each.__name__.startswith("_"))
    return str(public.__name__)


@lru_cache(maxsize=4096)
def _properties(kind: Any) -> list[str]:
    members = {name: each for base in reversed(kind.__mro__) for name, each in vars(base).items() if name[:1] != "_"}
    return [
        name
        for name, each in members.items()
        if isinstance(each, (property, cached_property, MemberDescriptorType))
        or (hasattr(type(each), "__get__") and not callable(each) and not isinstance(each, (classmethod, staticmethod)))
    ]


@lru_cache(maxsize=4096)
def _is_ours(kind: Any) -> bool:
    return _is_inside(getattr(sys.modules.get(kind.__module__), "__file__", None) or "<none>")


@lru_cache(maxsize=4096)
def _is_inside(filename: str) -> bool:
    return not filename.startswith("<") and os.path.realpath(filename).startswith(ROOT)

"""Reads what `plain.py` wrote. A candidate may have written anything, so this only builds data, and never unpickles."""

from __future__ import annotations

import pickle as p
import re
import struct
from typing import Any

from .plain import tagged

MAX_STEPS = 20_000_000
"""A bound on the memory that a result can take. A run of floats counts as one step."""

_CONSTANTS: dict[bytes, Any] = {p.NONE: None, p.NEWTRUE: True, p.NEWFALSE: False}
_EMPTY: dict[bytes, Any] = {p.EMPTY_LIST: list, p.EMPTY_DICT: dict, p.EMPTY_SET: set, p.EMPTY_TUPLE: tuple}
_WHOLE = {p.BININT1: 1, p.BININT2: 2, p.BININT: 4}
_SKIPPED = {p.PROTO: 1, p.FRAME: 8}
_SHORT_TUPLES = {p.TUPLE1: 1, p.TUPLE2: 2, p.TUPLE3: 3}
_FLOATS = re.compile(b"(?:" + p.BINFLOAT + b".{8}){1,1000}", re.DOTALL)


def _text(content: bytes) -> str:
    return content.decode(errors="surrogatepass")


def _long(content: bytes) -> int:
    return int.from_bytes(content, "little", signed=True)


# Each of these codes is followed by a length of so many bytes, and then by the content.
_SIZED: dict[bytes, tuple[int, Any]] = {
    p.SHORT_BINUNICODE: (1, _text),
    p.BINUNICODE: (4, _text),
    p.SHORT_BINBYTES: (1, bytes),
    p.BINBYTES: (4, bytes),
    p.BYTEARRAY8: (8, bytearray),
    p.LONG1: (1, _long),
    p.LONG4: (4, _long),
}


def read(data: bytes) -> Any:
    """Return the value, or raise ValueError if the bytes are anything but plain data."""
    try:
        return _read(data)
    except (IndexError, TypeError, AttributeError, OverflowError) as problem:
        raise ValueError(f"it is not plain data: {problem}") from None


def _read(data: bytes) -> Any:
    stack: list[Any] = []
    outer: list[list[Any]] = []
    at = 0
    for _ in range(MAX_STEPS):
        code, at = data[at : at + 1], at + 1
        if size := _WHOLE.get(code):
            stack.append(int.from_bytes(data[at : at + size], "little", signed=size == 4))
            at += size
        elif code == p.BINFLOAT and (run := _FLOATS.match(data, at - 1)):
            stack += [number for (number,) in struct.iter_unpack(">xd", run[0])]
            at = run.end()
        elif code in _SIZED:
            size, convert = _SIZED[code]
            start = at + size
            at = start + int.from_bytes(data[at:start], "little")
            stack.append(convert(data[start:at]))
        elif code in _SKIPPED:
            at += _SKIPPED[code]
        elif code == p.MARK:
            outer.append(stack)
            stack = []
        elif code in (p.APPENDS, p.SETITEMS, p.ADDITEMS, p.TUPLE, p.FROZENSET):
            items, stack = stack, outer.pop()
            _gather(code, items, stack)
        elif code == p.STOP and at == len(data) and len(stack) == 1 and not outer:
            return stack[0]
        else:
            _step(code, stack)
    raise ValueError(f"it holds more than {MAX_STEPS:,} values")


def _gather(code: bytes, items: list[Any], stack: list[Any]) -> None:
    if code == p.APPENDS:
        list.extend(stack[-1], items)
    elif code == p.SETITEMS:
        dict.update(stack[-1], zip(items[::2], items[1::2]))  # noqa: B905 - `strict` needs Python 3.10
    elif code == p.ADDITEMS:
        set.update(stack[-1], items)
    else:
        stack.append(tuple(items) if code == p.TUPLE else frozenset(items))


def _step(code: bytes, stack: list[Any]) -> None:
    def take(count: int) -> list[Any]:
        return [stack.pop() for _ in range(count)][::-1]

    if code in _CONSTANTS:
        stack.append(_CONSTANTS[code])
    elif code in _EMPTY:
        stack.append(_EMPTY[code]())
    elif code in _SHORT_TUPLES:
        _gather(p.TUPLE, take(_SHORT_TUPLES[code]), stack)
    elif code == p.APPEND:
        _gather(p.APPENDS, take(1), stack)
    elif code == p.SETITEM:
        _gather(p.SETITEMS, take(2), stack)
    elif code == p.STACK_GLOBAL and str(take(2)[1]) == tagged.__name__:
        stack.append(None)  # This stands for `tagged`. No name is ever looked up.
    elif code == p.REDUCE:
        stack.append(tagged(*take(2)[1]))
    else:
        raise ValueError("it is not plain data, or it is cut off")

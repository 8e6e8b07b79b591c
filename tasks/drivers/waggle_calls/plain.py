"""Writes a call's result as plain data. `plain_reader.py` reads it back.

Writing happens on the clock, and pickle is the only quick writer in the standard library. So the format is a subset of
pickle's, with no memo and no name but `tagged`.
"""

from __future__ import annotations

import pickle
import sys
from typing import Any

MAGIC = b"\x80\x05"
ARRAY_KINDS = "biufcSUmM"
_PLAIN: tuple[Any, ...] = (dict, list, tuple, set, frozenset, bytes, str, int, float)


class NotPlain(TypeError):
    """A value is more than numbers, text, bytes, arrays and the built-in containers."""


def tagged(kind: str, *content: Any) -> Any:
    """Rebuild a value that pickle has no code for."""
    if kind == "same":
        return content[0]
    if kind == "complex":
        return complex(*content)
    import numpy

    dtype = numpy.dtype(str(content[0]))
    if kind not in ("array", "columns") or dtype.kind not in ARRAY_KINDS:
        raise ValueError(f"an array of {dtype} is not plain data")
    array = numpy.frombuffer(content[2], dtype).reshape(content[1])
    return array.T if kind == "columns" else array


def write(value: Any) -> list[Any]:
    """Return the value's bytes, in pieces, so that a large array is not copied."""
    pieces = _Pieces()
    writer = _Writer(pieces, 5)
    writer.fast = True
    writer.dump(value)
    return pieces


class _Pieces(list[Any]):
    write = list.append


class _Writer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Pickle asks here about every value whose type is not exactly a built-in one."""
        if value is tagged:
            return NotImplemented
        numpy = sys.modules.get("numpy")
        if numpy and type(value) is numpy.ndarray and value.dtype.kind in ARRAY_KINDS:
            kind, rows = ("columns", value.T) if numpy.isfortran(value) else ("array", value)
            content = pickle.PickleBuffer(rows.ravel().view("u1"))
            return tagged, (kind, value.dtype.str, rows.shape, content)
        if numpy and isinstance(value, numpy.generic) and value.dtype.kind in "biufcSU":
            return tagged, ("same", value.item())
        if isinstance(value, complex):
            return tagged, ("complex", value.real, value.imag)
        for base in _PLAIN:
            if isinstance(value, base):
                return tagged, ("same", base(value))
        raise NotPlain(f"a value of type {type(value).__name__} is not plain data")

"""Encodes arguments and return values as JSON. Unlike a pickle, what a candidate wrote here cannot run in the judge."""

from __future__ import annotations

import base64
import dataclasses
import functools
import importlib
import json
from pathlib import Path, PurePath
from typing import Any

_CONTAINERS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_PLAIN_ARRAYS = "biufcSU"

Given = dict[str, Any]
"""The dataclass objects that the evaluator has given to the program, by their encoded form."""


def encode(value: Any, given: Given | None = None) -> Any:
    """Return the value in a form that JSON can hold, or raise TypeError for anything but plain data."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if kind in _CONTAINERS.values():
        return [kind.__name__, [encode(item, given) for item in value]]
    if isinstance(value, dict):
        return ["dict", [[encode(key, given), encode(item, given)] for key, item in value.items()]]
    if dataclasses.is_dataclass(kind):
        fields = [[field.name, encode(getattr(value, field.name), given)] for field in dataclasses.fields(kind)]
        if given is not None:
            given[json.dumps([kind.__name__, fields])] = value
        return ["record", [kind.__name__, fields]]
    if kind is bytes:
        return ["bytes", base64.b64encode(value).decode()]
    if kind is complex:
        return ["complex", [value.real, value.imag]]
    if isinstance(value, PurePath):
        return ["path", str(value)]
    if kind.__module__.partition(".")[0] == "pandas" and kind.__name__ == "DataFrame":
        columns = [value.iloc[:, place] for place in range(value.shape[1])]
        return ["table", encode([list(value.columns), value.index.tolist(), [each.tolist() for each in columns]])]
    if hasattr(value, "__array__") and hasattr(value, "dtype"):
        import numpy

        array = numpy.asarray(value)
        if array.dtype.kind in _PLAIN_ARRAYS:
            content = [array.dtype.str, list(array.shape), base64.b64encode(array.tobytes()).decode()]
            return ["scalar" if isinstance(value, numpy.generic) else "array", content]
    raise TypeError(f"a value of type {kind.__name__} is not plain data")


def decode(data: Any, nudged: bool = False, given: Given | None = None) -> Any:
    """Rebuild an encoded value. With `nudged`, change every number a little, to see if the evaluator's calls change.

    With `given`, a dataclass object must be one of those, since an evaluator believes what its own objects say.
    """
    if not isinstance(data, list):
        return _nudge(data) if nudged and type(data) in (int, float) else data
    kind, content = data
    if kind in _CONTAINERS:
        return _CONTAINERS[kind](decode(item, nudged, given) for item in content)
    if kind == "dict":
        return {decode(key, given=given): decode(item, nudged, given) for key, item in content}
    if kind == "record" and given is None:
        return _class_like(content[0], *(name for name, _ in content[1]))(*(decode(item) for _, item in content[1]))
    if kind == "record" and given is not None:
        if json.dumps(content) not in given:
            raise TypeError("it returns an object that it was not given")
        return given[json.dumps(content)]
    if kind == "bytes":
        return base64.b64decode(content)
    if kind == "complex":
        return complex(*content)
    if kind == "path":
        return Path(content)
    if kind == "table":
        names, index, columns = decode(content, given=given)
        table = importlib.import_module("pandas").DataFrame(dict(enumerate(columns)), index=index)
        return table.set_axis(names, axis=1)
    import numpy

    dtype = numpy.dtype(str(content[0]))
    if dtype.kind not in _PLAIN_ARRAYS:
        raise TypeError(f"an array of {dtype} is not plain data")
    array = numpy.frombuffer(base64.b64decode(content[2]), dtype).reshape(content[1]).copy()
    if nudged and dtype.kind in "iuf":
        array[...] = array * 0.999 if dtype.kind == "f" else array + 1
    return array[()] if kind == "scalar" else array


@functools.cache
def _class_like(name: str, *fields: str) -> Any:
    return dataclasses.make_dataclass(name, fields, unsafe_hash=True)


def _nudge(number: float) -> float:
    return number + 1 if isinstance(number, int) else number * 0.999

"""Turns a right output file into wrong ones, of the kinds that a careless judge lets through."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tasks.same_output.formats import NUMBER, decode, encode_like, is_array, is_text


def _with_numbers(number: float, content: bytes) -> bytes:
    def change(value: Any) -> Any:
        if is_array(value):
            filled = value.copy()
            if value.dtype.kind in ("iufc" if number == 0 else "fc"):
                filled.fill(number)
            return filled
        if type(value) is float or (type(value) is int and number == 0):
            return type(value)(number)
        return _inside(value, change)

    if is_text(content):
        return NUMBER.sub(b"0" if number == 0 else b"NaN", content)
    return _changed(content, change)


def _cut_off(content: bytes) -> bytes:
    def change(value: Any) -> Any:
        is_sequence = value.ndim > 0 if is_array(value) else isinstance(value, list | tuple | str | bytes)
        return value[: len(value) // 2] if is_sequence else _inside(value, change)

    if not is_text(content):
        return _changed(content, change)
    lines = content.splitlines(keepends=True)
    return b"".join(lines[: len(lines) // 2]) if lines[1:] else content[: len(content) // 2]


def _inside(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: change(item) for key, item in value.items()}
    return type(value)(map(change, value)) if isinstance(value, list | tuple) else value


def _changed(content: bytes, change: Callable[[Any], Any]) -> bytes:
    try:
        value = decode(content)
        # Beside a call's result is its argument, whose spoiling would be noticed even if the result's is not.
        is_a_call = isinstance(value, dict) and value.get("result") is not None
        return encode_like(content, value | {"result": change(value["result"])} if is_a_call else change(value))
    except ValueError:
        return content  # It only begins like a format that is known here.


SPOILERS: dict[str, Callable[[bytes], bytes]] = {
    "zeros for all numbers": partial(_with_numbers, 0.0),
    "NaN for all numbers": partial(_with_numbers, float("nan")),
    "an answer that is cut off": _cut_off,
}

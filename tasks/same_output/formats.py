"""Tells the formats of an output file apart: a call's plain data, a NumPy array, or else text."""

import io
import re
from typing import Any

from tasks.drivers.waggle_calls import plain, plain_reader

_ARRAY = b"\x93NUMPY"
NUMBER = re.compile(
    rb"(?<![\w.])("
    rb"[-+]?(?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?(?![.\d]*\d)"  # A unit may follow a fraction; 1.2.3 is not a number.
    rb"|[-+]?\d+(?:[eE][-+]?\d+)?(?![\w]|\.\d)"
    rb")"
)


def is_text(content: bytes) -> bool:
    return not content.startswith((_ARRAY, plain.MAGIC))


def decode(content: bytes) -> Any:
    """Return the value of a file that is not text, or raise ValueError."""
    if not content.startswith(_ARRAY):
        return plain_reader.read(content)
    import numpy

    return numpy.load(io.BytesIO(content), allow_pickle=False)


def encode_like(content: bytes, value: Any) -> bytes:
    """Write the value in the format that `content` has."""
    if not content.startswith(_ARRAY):
        return b"".join(plain.write(value))
    import numpy

    numpy.save(file := io.BytesIO(), value)
    return file.getvalue()


def is_array(value: object) -> bool:
    return hasattr(value, "dtype")

"""Is the driver's end of the call protocol: it receives inputs, and hands results over."""

from __future__ import annotations

import os
import struct
from typing import Any

_INPUTS, _RESULTS = 3, 4


def is_open() -> bool:
    """Return whether Waggle is timing this process. It is not if an agent or a person has started the command."""
    return "WAGGLE_CALLS" in os.environ


class Channel:
    def __init__(self) -> None:
        self._inputs = open(_INPUTS, "rb")  # noqa: SIM115 - both stay open until the process ends
        self._results = open(_RESULTS, "wb")  # noqa: SIM115
        self._buffer = bytearray()

    def ready(self) -> None:
        self.hand_over([], 0)

    def receive(self) -> memoryview | None:
        """Wait for the next input, which is valid until the one after. Return None after the last."""
        if not (header := self._inputs.read(8)):
            return None
        (size,) = struct.unpack("<Q", header)
        if size > len(self._buffer):  # Fresh memory is slow to fill, so the first call's is used again.
            self._buffer = bytearray(size + size // 8)
        data = memoryview(self._buffer)[:size]
        self._inputs.readinto(data)
        return data

    def hand_over(self, pieces: list[Any], driver_nanoseconds: int) -> None:
        size = sum(memoryview(piece).nbytes for piece in pieces)
        self._results.writelines([struct.pack("<QQ", size, driver_nanoseconds), *pieces])
        self._results.flush()

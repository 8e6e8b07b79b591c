"""Is the launcher's end of the call protocol: it releases each input, and times it until its result is whole.

The clock starts before an input's first byte is written and stops after the result's last is read. So the candidate
cannot start early or finish late, whatever it does to its driver.
"""

import contextlib
import fcntl
import os
import select
import struct
from functools import partial

from tasks.sandbox.launcher.messages import MAX_RESULTS, Calls, CallTimes
from tasks.sandbox.launcher.stopwatch import Stopwatch

_HEADER = struct.Struct("<QQ")
_PIPE_SIZE = 2**20


def widen(pipe: int) -> None:
    with contextlib.suppress(PermissionError):  # The user's pipes have used up their share.
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_SIZE)


class CallClock:
    def __init__(self, calls: Calls, held: contextlib.ExitStack, childs_ends: contextlib.ExitStack) -> None:
        self._calls = calls
        their_inputs, inputs = os.pipe()
        self._results, their_results = os.pipe()
        self.childs_pipes = their_inputs, their_results
        self._inputs = held.enter_context(open(inputs, "wb", buffering=0))  # noqa: SIM115 - `held` closes it
        held.callback(os.close, self._results)
        self._pipes = inputs, self._results
        for ours, theirs in ((inputs, their_inputs), (self._results, their_results)):
            childs_ends.callback(os.close, theirs)
            os.set_blocking(ours, False)
            widen(ours)
        self._input, self._unsent = held.enter_context(contextlib.ExitStack()), 0
        self._header, self._buffer = bytearray(_HEADER.size), bytearray()
        self._missing, self._is_header = memoryview(self._header), True
        self._start_up: float | None = None
        self._seconds: list[float] = []
        self._driver_seconds: list[float] = []
        self._stored = 0
        self.is_too_large = False

    @property
    def times(self) -> CallTimes:
        return CallTimes(self._start_up or 0.0, self._seconds, self._driver_seconds[1 : 1 + len(self._seconds)])

    def begin(self, poll: select.poll, stopwatch: Stopwatch) -> None:
        self._poll, self._stopwatch = poll, stopwatch
        poll.register(self._results, select.POLLIN)

    def owns(self, descriptor: int) -> bool:
        return descriptor in self._pipes

    def advance(self, descriptor: int) -> None:
        """Move whatever bytes can be moved on this pipe, and go on to the next input once a result is whole."""
        if self._inputs.closed:
            return
        if descriptor == self._results:
            self._receive()
        else:
            self._send()
        if not (self._unsent or self._missing or self._is_header or self._inputs.closed):
            self._next()

    def _expect(self, size: int) -> None:
        # Fresh memory is slow to fill, so the first call leaves a buffer with room to spare for the others.
        if size > len(self._buffer):
            self._buffer = bytearray(size + size // 8)
        self._result = self._missing = memoryview(self._buffer)[:size]
        self._is_header = False

    def _receive(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while self._missing:
                if not (count := os.readv(self._results, [self._missing])):
                    return self._hang_up()
                self._missing = self._missing[count:]
                if self._is_header and not self._missing:
                    size, nanoseconds = _HEADER.unpack(self._header)
                    self._stored += size
                    if self._stored > MAX_RESULTS:
                        self.is_too_large = True
                        return self._hang_up()
                    self._driver_seconds.append(nanoseconds / 1e9)
                    self._expect(size)
            self._watch(self._results, 0)

    def _send(self, header: bytes = b"") -> None:
        try:
            self._inputs.write(header)
            # The file's pages go into the pipe without being copied.
            if self._unsent:
                self._unsent -= os.sendfile(self._inputs.fileno(), self._file.fileno(), None, self._unsent)
        except BlockingIOError:
            pass
        except BrokenPipeError:
            return self._hang_up()
        self._watch(self._inputs.fileno(), select.POLLOUT if self._unsent else 0)

    def _next(self) -> None:
        is_the_last = self._start_up is not None and len(self._seconds) + 1 == len(self._calls.inputs)
        seconds = self._stopwatch.end_call(is_the_last)
        if self._start_up is None:
            self._start_up = seconds
        else:
            with open(os.path.join(self._calls.results, f"{len(self._seconds):03}"), "wb") as file:
                file.write(self._result)
            self._seconds.append(seconds)
        if is_the_last:
            return self._stopwatch.go_on(self._hang_up)
        self._input.close()
        self._file = self._input.enter_context(open(self._calls.inputs[len(self._seconds)], "rb"))  # noqa: SIM115
        self._unsent = os.fstat(self._file.fileno()).st_size
        self._missing, self._is_header = memoryview(self._header), True
        self._watch(self._results, select.POLLIN)
        self._stopwatch.go_on(partial(self._send, struct.pack("<Q", self._unsent)))

    def _hang_up(self) -> None:
        for pipe in self._pipes:
            self._watch(pipe, 0)
        self._inputs.close()

    def _watch(self, pipe: int, events: int) -> None:
        self._poll.register(pipe, events)
        if not events:
            self._poll.unregister(pipe)

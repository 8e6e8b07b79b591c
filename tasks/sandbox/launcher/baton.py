"""Lets the launchers of a pair's two commands take turns. Only the one that holds the baton lets its command run.

The turns come in blocks of four, each ABBA or BAAB by a fair coin. So a steady drift of the machine's speed cancels
within a block, and a command cannot know how long its slice will last.
"""

import select
import sys
from contextlib import ExitStack

from tasks.sandbox.launcher.messages import GONE, Slices
from tasks.sandbox.launcher.timing_lock import TimingLock

_STARTING, _READY = b"s", b"r"
_BLOCK = (0, 1, 1, 0)


class Baton:
    def __init__(self, slices: Slices, lock: TimingLock, held: ExitStack) -> None:
        self._slices, self._lock = slices, lock
        self._mine, self._theirs = (
            held.enter_context(open(slices.fifos[side], "r+b", buffering=0))  # noqa: SIM115 - `held` closes it
            for side in (slices.side, 1 - slices.side)
        )
        self._turn, self._heard = 0, _STARTING

    def take_first(self) -> None:
        """Wait until the other launcher is there, and then for this command's first turn."""
        self._theirs.write(_STARTING)
        self._listen()
        if self._slices.side == 1:
            self._wait()
        else:
            self._lock.take(self._slices.alone)  # If the pair is alone, the first launcher holds the lock for both.

    def keep(self, is_ready: bool) -> bool:
        """Begin the next turn and return True, if that is this command's too."""
        if self._heard != GONE and not (self._is_mine(self._turn + 1) and (self._heard == _READY or not is_ready)):
            return False
        self._turn += 1
        return True

    def pass_on(self, is_ready: bool) -> None:
        """End a turn, and return when this command's next one begins.

        A command that is ready for its calls gives up its turns until the other is ready too.
        """
        while self._heard != GONE:
            self._turn += 1
            if not self._is_mine(self._turn):
                self._let_others_in()
                self._theirs.write(_READY if is_ready else _STARTING)
                self._wait()
            if not is_ready or self._heard == _READY:
                return

    def leave(self) -> None:
        """Wait for the other command to end. Judging this one's output meanwhile would slow the other down."""
        self._let_others_in()
        self._theirs.write(GONE)
        while self._heard != GONE:
            self._listen()

    def _is_mine(self, turn: int) -> bool:
        block, place = divmod(turn, len(_BLOCK))
        is_turned_round = block > 0 and self._slices.order >> block % 64 & 1
        return _BLOCK[place] ^ is_turned_round == self._slices.side

    def _wait(self) -> None:
        self._listen()
        while not self._is_mine(self._turn):
            self._turn += 1
        if not self._slices.alone:
            self._lock.take(alone=False)

    def _let_others_in(self) -> None:
        """A launcher that waits for the baton does not look at the gate, so it must not hold the lock."""
        if not self._slices.alone:
            self._lock.leave()

    def _listen(self) -> None:
        if self._heard == GONE:
            return
        if 0 in select.select([0, self._mine.fileno()], [], [])[0]:
            sys.exit()
        self._heard = self._mine.read(1)

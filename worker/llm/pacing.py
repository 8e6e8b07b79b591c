"""Paces a host's requests to a provider's rate limit. Those who wait are served in the order that they asked."""

import itertools
import math
import re
import time
from bisect import insort
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime

import anyio

from evidence_board.events import Tokens

_MINUTE = 60.0
_RUNNING_LOW = 0.25
"""The headers set the pace once less than this share of a limit is left."""
_PROBE = 0.995
"""The nth request in a row that passes shortens the gap by this factor to the nth power, so a limit is found again
soon after it was hit, and forgotten soon after it was lifted."""
_NO_LIMIT = 0.01
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


class Pacer:
    def __init__(self) -> None:
        self._queue: list[tuple[int, anyio.Event]] = []
        self._tickets = itertools.count()
        self._last_start = self._paused_until = self._slowed_at = -math.inf
        self._probed_gap = self._stated_gap = 0.0
        self._passed: deque[float] = deque()
        """The requests that passed in the last minute began at these times."""
        self._streak = self._refusals = 0

    @property
    def gap(self) -> float:
        """Return the seconds between the starts of two requests. It is 0 until a limit has shown itself."""
        return max(self._probed_gap, self._stated_gap)

    @property
    def is_holding(self) -> bool:
        return bool(self._queue) or self._next_start > time.monotonic()

    @property
    def _next_start(self) -> float:
        return max(self._paused_until, self._last_start + self.gap)

    def ticket(self) -> int:
        """Return a place in the queue. A request that is refused keeps its place."""
        return next(self._tickets)

    async def wait_for_turn(self, ticket: int) -> None:
        waiter = ticket, anyio.Event()
        insort(self._queue, waiter, key=lambda each: each[0])
        try:
            while True:
                if self._queue[0] is not waiter:
                    await waiter[1].wait()
                    self._queue[self._queue.index(waiter)] = waiter = ticket, anyio.Event()
                elif (seconds := self._next_start - time.monotonic()) > 0:
                    await anyio.sleep(min(seconds, 1))  # The gap may shrink meanwhile.
                else:
                    self._last_start = time.monotonic()
                    return
        finally:
            self._queue.remove(waiter)
            if self._queue:
                self._queue[0][1].set()

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def passed(self, began: float) -> None:
        """Record that the provider has accepted a request."""
        self._passed.append(began)
        self._forget_before(began - _MINUTE)
        self._streak, self._refusals = self._streak + 1, 0
        self._probed_gap *= _PROBE**self._streak if self._probed_gap > _NO_LIMIT else 0

    def refused(self, began: float, retry_after: float | None) -> None:
        """Slow down to the rate that passed lately. Requests that were sent at the old pace count only once."""
        now = time.monotonic()
        is_news = began > self._slowed_at
        self._refusals += is_news
        wait = min(2 ** min(self._refusals - 1, 6), _MINUTE) if retry_after is None else retry_after
        self.pause(wait)
        if is_news:
            self._forget_before(now - _MINUTE)
            seen = min(now + wait - self._passed[0], _MINUTE) / len(self._passed) if self._passed else 0
            self._probed_gap = min(max(seen, 1.1 * self._probed_gap, 0.05), _MINUTE)
            self._slowed_at, self._streak = now, 0

    def read_headers(self, headers: Mapping[str, str], tokens: Tokens) -> None:
        """Take the pace from the headers of a reply that used these tokens: as fast as the scarcest limit refills."""
        used = {
            "x-ratelimit-{}-requests": 1,
            "x-ratelimit-{}-tokens": tokens.total,
            "anthropic-ratelimit-requests-{}": 1,
            "anthropic-ratelimit-input-tokens-{}": tokens.input + tokens.cache_write,
            "anthropic-ratelimit-output-tokens-{}": tokens.output,
        }
        self._stated_gap = 0.0
        for name, amount in used.items():
            with suppress(KeyError, ValueError):
                limit, left = float(headers[name.format("limit")]), float(headers[name.format("remaining")])
                if 0 <= left < _RUNNING_LOW * limit:
                    refill = _seconds_until(headers[name.format("reset")], headers.get("date")) / (limit - left)
                    self._stated_gap = max(self._stated_gap, min(amount * refill, _MINUTE))

    def _forget_before(self, moment: float) -> None:
        while self._passed and self._passed[0] < moment:
            self._passed.popleft()


def _seconds_until(reset: str, date: str | None) -> float:
    """Read OpenAI's `6m0s` or Anthropic's timestamp, which counts from the server's own clock."""
    if parts := re.findall(r"([\d.]+)(ms|s|m|h)", reset):
        return sum(float(number) * _UNITS[unit] for number, unit in parts)
    now = parsedate_to_datetime(date).timestamp() if date else time.time()
    return datetime.fromisoformat(reset).timestamp() - now

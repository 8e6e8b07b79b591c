"""Fits the provider's prompt cache to the swarm: how long its entries last, and over how many keys they spread."""

from weakref import WeakKeyDictionary

AGENTS_FOR_EACH_KEY = 3
"""OpenAI's cache misses above about 15 requests a minute for one key, and an agent makes up to about 5."""
_SHORT_LIFE, _LONG_LIFE = 300, 3600
"""The two lifetimes that Anthropic offers for a cache entry, in seconds."""
_MISS, _SURCHARGE = 1.25 - 0.1, 2 - 1.25
"""In units of the input price: what a token costs more if the cache has lost it, or if it is written for an hour."""


class Caching:
    def __init__(self, run: str) -> None:
        self._run, self._agents = run, 0
        self._keys: WeakKeyDictionary[object, str] = WeakKeyDictionary()
        self._advantage = 0.0
        self.lasts_an_hour = False
        """True for good once entries of an hour would have been cheaper, over all requests so far."""

    def key_for(self, agent: object) -> str:
        if agent not in self._keys:
            self._keys[agent] = f"{self._run[-56:]}-{self._agents // AGENTS_FOR_EACH_KEY}"
            self._agents += 1
        return self._keys[agent]

    def note(self, seconds_since_last: float, repeated_tokens: int, new_tokens: int) -> None:
        """Take account of a request that began with an earlier one."""
        lost = repeated_tokens if _SHORT_LIFE < seconds_since_last < _LONG_LIFE else 0
        self._advantage += lost * _MISS - new_tokens * _SURCHARGE
        self.lasts_an_hour |= self._advantage > 0

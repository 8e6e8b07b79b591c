"""Holds the parts of the state that grow with every evaluation.

The coordinator, each host and each verifier have a copy, so they pack it now and then, which changes no answer. What
only reads a run's folder does not, because packing takes longer than the fold.
"""

import re
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import blake2b
from typing import TypeVar, overload

import msgspec

from evidence_board import events as ev

T = TypeVar("T")

BLOCK = 64
_BUCKETS = 1 << 14
_DIGEST = 16
_RECORD, _LETTERS = struct.Struct("32sI"), 3
_IS_A_HASH = re.compile("[0-9a-f]{64}").fullmatch


@lru_cache(maxsize=64)
def _fingerprint(name: str) -> tuple[int, bytes]:
    digest = blake2b(name.encode(), digest_size=_DIGEST).digest()
    return int.from_bytes(digest[:2]) % _BUCKETS, digest


@dataclass(slots=True, eq=False)
class IdSet:
    """A set of ids that cannot be listed: of a packed id, it keeps only 16 bytes of its hash."""

    _latest: set[str] = field(default_factory=set)
    _buckets: dict[int, bytes] = field(default_factory=dict)
    _packed: int = 0

    def add(self, name: str) -> None:
        """Add an id that the set does not hold yet."""
        self._latest.add(name)

    def pack(self) -> None:
        for bucket, digest in map(_fingerprint, self._latest):
            self._buckets[bucket] = self._buckets.get(bucket, b"") + digest
        self._packed += len(self._latest)
        self._latest.clear()

    def __contains__(self, name: str) -> bool:
        if not self._packed:
            return name in self._latest
        bucket, digest = _fingerprint(name)
        return name in self._latest or digest in self._buckets.get(bucket, b"")

    def __len__(self) -> int:
        return self._packed + len(self._latest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IdSet) and self._digests() == other._digests()

    def _digests(self) -> set[bytes]:
        packed = b"".join(self._buckets.values())
        found = {packed[start : start + _DIGEST] for start in range(0, len(packed), _DIGEST)}
        return found | {_fingerprint(name)[1] for name in self._latest}


@lru_cache(maxsize=32)
def _unpack(block: bytes) -> list[bytes]:
    return zlib.decompress(block).splitlines()


@dataclass(slots=True, eq=False)
class PackedList(Sequence[T]):
    """A list that only grows. Packing turns all but its latest items into compressed blocks of JSON."""

    _kind: type[T]
    _blocks: list[bytes] = field(default_factory=list)
    _latest: list[T] = field(default_factory=list)

    def append(self, item: T) -> None:
        self._latest.append(item)

    def pack(self) -> None:
        while len(self._latest) >= 2 * BLOCK:
            self._blocks.append(zlib.compress(msgspec.json.Encoder().encode_lines(self._latest[:BLOCK]), 1))
            del self._latest[:BLOCK]

    def __len__(self) -> int:
        return BLOCK * len(self._blocks) + len(self._latest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PackedList) and list(self) == list(other)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if not (packed := BLOCK * len(self._blocks)):
            return self._latest[index]
        place = range(packed + len(self._latest))[index]
        if isinstance(place, range):
            return [self[each] for each in place]
        if place >= packed:
            return self._latest[place - packed]
        return msgspec.json.decode(_unpack(self._blocks[place // BLOCK])[place % BLOCK], type=self._kind)


class Evaluations(Mapping[str, ev.Evaluated]):
    """Maps each snapshot to its latest evaluation."""

    def __init__(self) -> None:
        self._results = PackedList(ev.Evaluated)
        self._places: dict[str, int] = {}
        self._packed: dict[str, bytes] = {}
        """Records of a snapshot's name and its place in `_results`, by the name's first letters."""

    def add(self, result: ev.Evaluated) -> None:
        self._places[result.snapshot] = len(self._results)
        self._results.append(result)

    def pack(self) -> None:
        self._results.pack()
        for name in list(filter(_IS_A_HASH, self._places)):
            record = _RECORD.pack(bytes.fromhex(name), self._places.pop(name))
            self._packed[name[:_LETTERS]] = self._packed.get(name[:_LETTERS], b"") + record

    def starting_with(self, start: str) -> list[str]:
        """Return the snapshots whose names start so. It is quick from three letters on."""
        buckets = self._packed.values() if len(start) < _LETTERS else [self._packed.get(start[:_LETTERS], b"")]
        packed = (name.hex() for bucket in buckets for name, _ in _RECORD.iter_unpack(bucket))
        return [name for name in dict.fromkeys([*packed, *self._places]) if name.startswith(start)]

    def _place(self, snapshot: str) -> int | None:
        if (place := self._places.get(snapshot)) is not None:
            return place
        if not ((bucket := self._packed.get(snapshot[:_LETTERS])) and _IS_A_HASH(snapshot)):
            return None
        return dict(_RECORD.iter_unpack(bucket)).get(bytes.fromhex(snapshot))

    def __getitem__(self, snapshot: str) -> ev.Evaluated:
        if (place := self._place(snapshot)) is None:
            raise KeyError(snapshot)
        return self._results[place]

    def __contains__(self, snapshot: object) -> bool:
        return isinstance(snapshot, str) and self._place(snapshot) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self.starting_with(""))

    def __len__(self) -> int:
        return len(self.starting_with(""))

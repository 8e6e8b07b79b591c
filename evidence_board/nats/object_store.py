"""Stores objects on NATS under their hash, and checks them on every read. A stored object cannot be replaced."""

from collections import OrderedDict
from itertools import count

import nats.js.errors
from nats.js.api import DiscardPolicy, StreamConfig

from evidence_board import snapshots
from evidence_board.concurrency import map_concurrently
from evidence_board.errors import CorruptData
from evidence_board.nats import subjects
from evidence_board.nats.connection import Connection
from evidence_board.nats.streams import message_on
from evidence_board.snapshots import Files

_PIECE = 512 * 1024
"""Objects are stored in pieces of this size, because a message holds 1 MiB and the server returns it in base64."""
_AT_ONCE = 8
_SLOW_NETWORK = 200_000
"""An upload's timeout allows for a network that carries only this many bytes a second."""
_CACHE_SIZE = 16 * 2**20
_EACH = 1024
"""A cached object counts as this many bytes larger, so that a run of tiny files does not keep very many."""


class Store:
    """The public or the private object store.

    The private one holds judges and secrets, and a worker's NATS user cannot open it.
    """

    def __init__(self, connection: Connection, side: subjects.Side) -> None:
        self._connection, self._side = connection, side
        self._cache: OrderedDict[str, bytes] = OrderedDict()
        self._cached, self._connects = 0, connection.connects

    async def create(self) -> None:
        config = StreamConfig(
            name=subjects.store_stream(self._side),
            subjects=[subjects.store_subject(self._side, "*")],
            max_msgs_per_subject=1,
            discard=DiscardPolicy.NEW,
            discard_new_per_subject=True,
            deny_delete=True,
            deny_purge=True,
        )
        await self._connection.ensure_stream(config)

    async def put(self, content: bytes) -> str:
        name = snapshots.name_of(content)
        if self._connects != self._connection.connects:
            self._cache.clear()  # The server may be a new one, which lacks all that.
            self._cached, self._connects = 0, self._connection.connects
        if name not in self._cache:
            # The last piece is the first that is not full, so it may be empty.
            for number, start in enumerate(range(0, len(content) + 1, _PIECE)):
                await self._put_piece(self._subject(name, number), content[start : start + _PIECE])
        self._remember(name, content)
        return name

    async def get(self, name: str) -> bytes:
        content = self._cache.get(name)
        if content is None:
            content = snapshots.checked(name, await self._fetch(name))
        self._remember(name, content)
        return content

    async def put_files(self, files: Files) -> str:
        name, objects = snapshots.pack(files)
        await map_concurrently(self.put, objects.values(), _AT_ONCE)
        return name

    async def get_files(self, name: str) -> Files:
        listing = snapshots.listing(name, await self.get(name))
        contents = await map_concurrently(self.get, [file.sha256 for file in listing.values()], _AT_ONCE)
        return {path: (content, listing[path].executable) for path, content in zip(listing, contents, strict=True)}

    def _subject(self, name: str, piece: int) -> str:
        return subjects.store_subject(self._side, f"{name}-{piece}" if piece else name)

    async def _put_piece(self, subject: str, piece: bytes) -> None:
        async def once() -> None:
            try:
                await self._connection.js.publish(subject, piece)
            except nats.js.errors.APIError as problem:
                if "maximum messages per subject" not in (problem.description or ""):
                    raise

        await self._connection.persist(once, timeout=3 + _AT_ONCE * len(piece) / _SLOW_NETWORK)

    async def _fetch(self, name: str) -> bytes:
        pieces = []
        for number in count():
            stored = await message_on(self._connection, subjects.store_stream(self._side), self._subject(name, number))
            if stored is None:
                raise CorruptData(f"object {name} is missing from the store")
            pieces.append(stored.data)
            if len(stored.data) < _PIECE:
                break
        return b"".join(pieces)

    def _remember(self, name: str, content: bytes) -> None:
        if name not in self._cache:
            self._cached += len(content) + _EACH
        self._cache[name] = content
        self._cache.move_to_end(name)
        while self._cached > _CACHE_SIZE:
            self._cached -= len(self._cache.popitem(last=False)[1]) + _EACH

"""Objects on NATS, by hash, checked on every read."""

from collections import OrderedDict
from functools import partial
from typing import Literal

import anyio
import nats.js.errors
from nats.js.kv import KeyValue
from nats.js.object_store import ObjectStore

from evidence_board import snapshots
from evidence_board.connection import Connection, persist
from evidence_board.errors import Damage
from evidence_board.snapshots import Files

# A key-value bucket is several times faster than the object store, but a message holds only 1 MiB.
_SMALL = 512 * 1024
_CACHE_SIZE = 32 * 2**20
_READ_WITHIN = 120


class Store:
    def __init__(self, small: KeyValue, large: ObjectStore) -> None:
        self._small, self._large = small, large
        self._cache: OrderedDict[str, bytes] = OrderedDict()
        self._cached = 0

    async def put(self, content: bytes) -> str:
        name = snapshots.name_of(content)
        if name not in self._cache:
            await persist(partial((self._small if len(content) <= _SMALL else self._large).put, name, content))
        self._remember(name, content)
        return name

    async def get(self, name: str) -> bytes:
        content = self._cache.get(name)
        if content is None:
            content = snapshots.checked(name, await persist(partial(self._fetch, name)))
        self._remember(name, content)
        return content

    async def put_files(self, files: Files) -> str:
        name, objects = snapshots.pack(files)
        for content in objects.values():
            await self.put(content)
        return name

    async def get_files(self, name: str) -> Files:
        listing = snapshots.listing(name, await self.get(name))
        return {path: (await self.get(file.sha256), file.executable) for path, file in listing.items()}

    async def _fetch(self, name: str) -> bytes:
        try:
            return (await self._small.get(name)).value or b""
        except (nats.js.errors.KeyNotFoundError, nats.js.errors.InvalidKeyError):
            pass
        try:
            with anyio.fail_after(_READ_WITHIN):
                return (await self._large.get(name)).data or b""
        except (nats.js.errors.NotFoundError, nats.js.errors.DigestMismatchError):
            raise Damage(f"object {name} is missing from the store") from None

    def _remember(self, name: str, content: bytes) -> None:
        self._cached += 0 if name in self._cache else len(content) + 200
        self._cache[name] = content
        self._cache.move_to_end(name)
        while self._cached > _CACHE_SIZE:
            self._cached -= len(self._cache.popitem(last=False)[1]) + 200


async def open_store(connection: Connection, side: Literal["public", "private"]) -> Store:
    """The private side holds judges and secrets. Hosts never open it."""
    small = await persist(partial(connection.js.create_key_value, bucket=f"waggle-{side}"))
    large = await persist(partial(connection.js.create_object_store, bucket=f"waggle-{side}"))
    return Store(small, large)

"""Holds all that Waggle uses of nats-py's private parts, for which that library has no public way.

pyproject.toml therefore bounds its version, and tests/integration/evidence_board/test_patched_client.py fails when
these parts change.
"""

from nats.aio.client import Client


class PatchedClient(Client):
    @property
    def server_is_in_a_cluster(self) -> bool:
        return bool(self._server_info.get("cluster"))

    async def _close(self, status: int, do_cbs: bool = True) -> None:
        """Close the client, and close it again if the connection was reset.

        nats-py sends its last bytes even then, and the error ends its closing half way. By then it has dropped those
        bytes, so a second closing gets through.
        """
        try:
            await super()._close(status, do_cbs)
        except OSError:
            self._status = Client.DISCONNECTED
            await super()._close(status, do_cbs)

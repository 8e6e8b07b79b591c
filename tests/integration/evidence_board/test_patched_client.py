"""Waggle uses a few private parts of nats-py. These tests fail when a new version changes one of them."""

import inspect

import pytest
from nats.aio.client import Client

from evidence_board.nats.connect import Connector, close_client
from evidence_board.nats.patched_client import PatchedClient

pytestmark = pytest.mark.anyio


@pytest.fixture
async def client(server):
    connected = await Connector(server.access("coordinator")).connect_to(server.url, lambda: None)
    yield connected
    await close_client(connected)


def test_the_closing_method_still_takes_the_same_arguments():
    def arguments(owner):
        return [(each.name, each.default) for each in inspect.signature(owner._close).parameters.values()]

    assert arguments(PatchedClient) == arguments(Client)


async def test_the_public_close_still_goes_through_it_and_the_status_is_where_it_was(client, monkeypatch):
    original, statuses = Client._close, []

    async def fails_once(self, *arguments):
        statuses.append(self._status)
        await original(self, *arguments)
        if len(statuses) == 1:
            raise ConnectionResetError

    monkeypatch.setattr(Client, "_close", fails_once)
    await client.close()
    assert statuses == [Client.CONNECTED, Client.DISCONNECTED]
    assert client.is_closed


async def test_the_servers_greeting_is_still_kept(client):
    assert client._server_info["max_payload"] == client.max_payload
    assert not client.server_is_in_a_cluster

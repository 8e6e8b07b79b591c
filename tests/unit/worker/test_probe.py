"""What `waggle doctor --model` blames when a server cannot be reached."""

import socket

import pytest

from evidence_board.events import Model
from worker.llm import client
from worker.llm.probe import probe


@pytest.mark.anyio
async def test_a_server_that_cannot_be_reached_is_not_blamed_on_the_key(monkeypatch):
    monkeypatch.setattr(client, "_LONGEST_BACK_OFF", 0)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # Without `listen`, it refuses every connection.
        findings = await probe(Model("openai:any", f"http://127.0.0.1:{ours.getsockname()[1]}/v1"), budget=1)
    assert "key" not in findings and findings["answer"][0] is False and "cannot be reached" in findings["answer"][1]

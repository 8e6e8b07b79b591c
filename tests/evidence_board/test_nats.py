"""The log, the store and the queues, on a real server."""

import os

import anyio
import pytest

from evidence_board import events as ev
from evidence_board.connection import connect, log_subject
from evidence_board.errors import BoardError, Damage
from evidence_board.log import create_log, open_log
from evidence_board.queues import Pointer, enqueue, open_queue
from evidence_board.store import open_store
from tests.story import Story

pytestmark = pytest.mark.anyio


@pytest.fixture
async def connection(nats_url):
    async with connect(nats_url) as connection:
        yield connection


async def tell(connection, story):
    await create_log(connection, story.log[0], "coordinator")
    async with open_log(connection, "run") as log:
        for event in story.log[1:]:
            await log.append(event, event.author)


async def test_a_late_reader_gets_every_event_once_and_passes_over_what_it_cannot_read(connection):
    await tell(connection, Story())
    post = ev.Posted(id="once", author="g1-a1", kind="note", text="hello")
    strange = b'{"type": "from_the_future", "id": "x", "time": 0, "author": "y"}'
    for data in (ev.encode(post), b"not JSON", strange, ev.encode(post)):
        await connection.js.publish(log_subject("run", "posted"), data)
    async with open_log(connection, "run") as log:
        for number in range(600):
            await log.send(ev.Posted(kind="note", text=str(number)), "g1-a1")
    seen = []
    async with open_log(connection, "run", lambda _, event: seen.append(event.seq)) as log:
        assert [entry.claim for entry in log.state.groups[1].board] == ["hello", *map(str, range(600))]
    assert seen == list(range(1, len(seen) + 1))


async def test_of_two_coordinators_that_promote_at_once_only_one_does(connection):
    story = Story()
    for snapshot in "bc":
        story.submit("g1-a1", snapshot)
    for snapshot in "bc":
        story.verify(story.job(snapshot), "better")
    await tell(connection, story)
    async with (
        open_log(connection, "run") as one,
        open_log(connection, "run") as two,
        anyio.create_task_group() as tasks,
    ):
        for log, snapshot in ((one, "b"), (two, "c")):
            tasks.start_soon(log.promote, ev.Promoted(snapshot=snapshot, replaces="base"), "coordinator")
    types = []
    async with open_log(connection, "run", lambda _, event: types.append(ev.type_of(event))):
        assert types.count("promoted") == 1


async def test_files_of_any_size_come_back_as_they_went(connection):
    files = {"empty": (b"", False), "bin/tool": (b"#!/bin/sh", True), "large": (os.urandom(3_000_000), False)}
    name = await (await open_store(connection, "public")).put_files(files)
    assert await (await open_store(connection, "public")).get_files(name) == files
    with pytest.raises(Damage, match="missing"):
        await (await open_store(connection, "private")).get_files(name)


async def test_an_object_that_was_changed_in_the_store_is_refused(connection):
    name = await (await open_store(connection, "public")).put(b"honest")
    await (await connection.js.key_value("waggle-public")).put(name, b"swapped")
    with pytest.raises(Damage, match="does not match its name"):
        await (await open_store(connection, "public")).get(name)


async def test_an_order_that_was_not_finished_is_delivered_again_and_a_repeated_one_is_not(connection):
    queue = await open_queue(connection, "verdicts")
    for order in ("first", "first"):
        await enqueue(connection, "verdicts", Pointer("run", order))
    with anyio.CancelScope() as scope:
        async with queue.take():
            scope.cancel()
            await anyio.sleep_forever()
    async with queue.take() as delivery:
        assert (delivery.order, delivery.attempt) == ("first", 2)
    await enqueue(connection, "verdicts", Pointer("run", "second"))
    async with queue.take() as delivery:
        assert delivery.order == "second"


async def test_the_private_server_refuses_a_wrong_password_and_the_message_does_not_show_it(nats_url):
    with pytest.raises(BoardError, match="Authorization") as raised:
        async with connect(f"nats://waggle:hunter2@{nats_url.rpartition('@')[2]}"):
            pass
    assert "hunter2" not in str(raised.value)

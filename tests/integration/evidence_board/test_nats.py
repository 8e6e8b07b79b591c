"""The log, the store, the queues and the connection, on a real server."""

import gc
import math
import os
import signal

import anyio
import pytest
from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.errors import BoardError, CorruptData
from evidence_board.nats.access import Access
from evidence_board.nats.connection import connect
from evidence_board.nats.job_queues import Pointer, create_queues, enqueue, is_empty, open_queue
from evidence_board.nats.log import LogLost, create_log, delete_log, open_log, publish
from evidence_board.nats.object_store import Store
from evidence_board.nats.subjects import log_subject, store_subject
from evidence_board.snapshots import name_of
from tests.support.command import slow
from tests.support.relay import Relay
from tests.support.story import Story

pytestmark = pytest.mark.anyio


@pytest.fixture
async def connection(server):
    async with connect(server.access("coordinator")) as connection:
        yield connection


async def tell(connection, story):
    await create_log(connection, "run")
    for event in story.log:
        await publish(connection, "run", event, event.author)


def note(text):
    return ev.Posted(kind="note", text=text)


def claims(log):
    return [entry.claim for entry in log.state.groups[1].board]


async def test_a_late_reader_gets_every_event_once_and_passes_over_what_it_cannot_read(connection):
    await tell(connection, Story())
    post = ev.Posted(id="once", author="g1-a1", kind="note", text="hello")
    strange = b'{"type": "from_the_future", "id": "x", "time": 0, "author": "y"}'
    for data in (ev.encode(post), b"not JSON", strange, b"", ev.encode(post)):
        await connection.js.publish(log_subject("run", "posted"), data)
    async with open_log(connection, "run") as log:
        for number in range(1100):
            await log.send(note(str(number)), "g1-a1")
    seen = []
    async with open_log(connection, "run", lambda _, event: seen.append(event.seq)) as log:
        assert claims(log) == ["hello", *map(str, range(1100))]
    assert seen == list(range(1, len(seen) + 1))


@pytest.mark.parametrize("fault", ["cut", *slow("stall")])
async def test_a_reader_and_a_writer_that_were_cut_off_miss_nothing_and_repeat_nothing(connection, server, fault):
    await tell(connection, Story())
    with Relay(int(server.url.rpartition(":")[2])) as relay:
        access = replace(server.access("worker"), url=f"127.0.0.1:{relay.port}")
        async with connect(access, math.inf) as far, open_log(far, "run") as log, anyio.create_task_group() as tasks:
            getattr(relay, fault)()
            tasks.start_soon(log.append, note("from afar"), "g1-a1")
            await publish(connection, "run", note("meanwhile"), "g1-a1")
            while far.online:
                await anyio.sleep(0.05)
            relay.mend()
            await log.until(lambda _: len(claims(log)) == 2)
            await log.refresh()
            assert (claims(log), far.connects) == (["meanwhile", "from afar"], 2)


async def test_a_line_that_is_reset_with_bytes_yet_to_send_is_closed_without_a_word(connection, server, caplog):
    for _ in range(3):
        server.managed.process.send_signal(signal.SIGSTOP)
        await anyio.sleep(0.05)
        await connection.announce("unread", b"")
        await anyio.sleep(0.05)
        server.managed.process.kill()  # With bytes unread, the kernel resets the line.
        server.managed.process.wait()
        while connection.online:
            await connection.announce("unsent", b"")
            await anyio.sleep(0)
        assert server.managed.restart()
        await connection.until_online()
    gc.collect()  # A task that failed, or was left waiting, is reported when it is freed.
    assert (caplog.messages, connection.connects) == ([], 4)


async def test_a_reader_notices_that_the_server_has_another_log_than_it_had(connection):
    await tell(connection, Story())
    with pytest.RaisesGroup(LogLost):
        async with open_log(connection, "run") as log:
            await delete_log(connection, "run")
            await tell(connection, Story())
            await log.refresh()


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


async def test_the_word_of_a_replaced_coordinator_is_void_and_does_not_silence_its_successor(connection):
    story = Story()
    await tell(connection, story)
    async with open_log(connection, "run") as log:
        await log.append(ev.Resumed(term=0, plan=story.state.plan, seconds=0), "coordinator")
        await log.send(ev.Stopping(id="stopping:0", term=0, reason="time"), "coordinator")
        await log.append(ev.Stopping(id="stopping:0", term=1, reason="user"), "coordinator")
        assert log.state.stopping.reason == "user"


async def test_files_of_any_size_come_back_as_they_went(connection):
    for side in ("public", "private"):
        await Store(connection, side).create()
    files = {"empty": (b"", False), "bin/tool": (b"#!/bin/sh", True)}
    files |= {str(size): (os.urandom(size), False) for size in (2**19 - 1, 2**19, 2**20, 3_000_000)}
    for _ in range(2):
        name = await Store(connection, "public").put_files(files)
    assert await Store(connection, "public").get_files(name) == files
    with pytest.raises(CorruptData, match="missing"):
        await Store(connection, "private").get_files(name)


async def test_an_object_that_is_not_what_its_name_says_is_refused(connection):
    await Store(connection, "public").create()
    await connection.js.publish(store_subject("public", name_of(b"honest")), b"swapped")
    with pytest.raises(CorruptData, match="does not match its name"):
        await Store(connection, "public").get(name_of(b"honest"))


async def test_a_job_that_was_not_finished_is_delivered_again_and_a_repeated_one_is_not(connection, server):
    await create_queues(connection)
    for order in ("first", "first"):
        await enqueue(connection, "verdicts", Pointer("run", order), "a series")
    async with connect(server.access("verifier")) as verifier, open_queue(verifier, "verdicts") as queue:
        with anyio.CancelScope() as scope:
            async with queue.take():
                scope.cancel()
                await anyio.sleep_forever()
        assert not await is_empty(connection)
        async with queue.take() as pointer:
            assert pointer.order == "first"
        await enqueue(connection, "verdicts", Pointer("run", "second"), "a series")
        async with queue.take() as pointer:
            assert pointer.order == "second"


async def test_the_private_server_refuses_a_wrong_password_and_the_message_does_not_show_it(server):
    with pytest.raises(BoardError, match="Authorization") as raised:
        async with connect(Access(server.url.replace("://", "://waggle:hunter2@"))):
            pass
    assert "hunter2" not in str(raised.value)

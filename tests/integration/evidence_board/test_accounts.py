"""What a worker's and a verifier's NATS user cannot do. The coordinator's does each, to show that the way is real."""

import json
from contextlib import suppress

import nats.errors
import pytest

from evidence_board import events as ev
from evidence_board.nats.connection import connect
from evidence_board.nats.job_queues import create_queues
from evidence_board.nats.log import create_log, open_log, publish
from evidence_board.nats.object_store import Store
from evidence_board.nats.streams import state_of
from evidence_board.nats.subjects import LENT_API, OWN_API, WORK_STREAM, log_stream, log_subject, store_subject
from tests.support.story import Story

pytestmark = pytest.mark.anyio

JUDGE = b"the judge's code"
LOG = log_stream("run")


@pytest.fixture
async def owner(server):
    async with connect(server.access("coordinator")) as connection:
        await create_queues(connection)
        await create_log(connection, "run")
        for side in ("public", "private"):
            await Store(connection, side).create()
        yield connection


@pytest.fixture
async def story(owner):
    story = Story()
    story.submit("g1-a1", "b")
    for event in story.log:
        await publish(owner, "run", event, event.author)
    return story


@pytest.fixture
async def worker(server, owner):
    async with connect(server.access("worker")) as connection:
        yield connection


async def ask(connection, subject, payload=b""):
    """The answer, if there is one."""
    with suppress(nats.errors.Error):
        return (await connection.client.request(subject, payload, timeout=0.25)).data
    return b""


async def call(connection, name, body=None):
    payload = json.dumps(body).encode() if body else b""
    return b"".join([await ask(connection, f"{api}.{name}", payload) for api in (OWN_API, LENT_API)])


async def test_a_worker_cannot_write_a_verdict_or_a_promotion_nor_a_verifier_a_promotion(server, owner, story, worker):
    verdict = story.verify(story.job("b"), "better")
    (promotion,) = story.decide()

    async def write(connection, event):
        for kind in (ev.type_of(event), "posted", "evaluated"):
            await ask(connection, log_subject("run", kind), ev.encode(event))
        await log.refresh()

    async with open_log(owner, "run") as log, connect(server.access("verifier")) as verifier:
        await write(worker, verdict)
        assert not log.state.verdicts
        await write(verifier, verdict)
        assert log.state.verdicts
        for stranger in (worker, verifier):
            await write(stranger, promotion)
        assert log.state.promotions == 0
        await write(owner, promotion)
        assert log.state.promotions == 1


async def test_a_worker_cannot_read_the_judge(server, owner, worker):
    heard = []
    async with worker.listen(">", lambda message: heard.append(message.data)):
        await worker.client.flush()
        name = await Store(owner, "private").put(JUDGE)
        async with connect(server.access("verifier")) as verifier:
            assert await Store(verifier, "private").get(name) == JUDGE
        ways = {
            "STREAM.MSG.GET.waggle-private": {"seq": 1},
            "STREAM.INFO.waggle-private": {"subjects_filter": ">"},
            "CONSUMER.CREATE.waggle-private": {"stream_name": "waggle-private", "config": {"ack_policy": "none"}},
            "STREAM.CREATE.copy": {"name": "copy", "mirror": {"name": "waggle-private"}},
        }
        for way, body in ways.items():
            assert await call(worker, way, body) == b""
            assert b'"error"' not in (await ask(owner, f"{OWN_API}.{way}", json.dumps(body).encode()) or b'"error"')
        assert await call(worker, "DIRECT.GET.waggle-private", {"seq": 1}) == b""
    assert JUDGE not in b"".join(heard)


@pytest.mark.parametrize("role", ["worker", "verifier"])
async def test_only_the_coordinator_can_change_or_delete_a_stream(server, owner, story, role):
    delete, length = f"{OWN_API}.STREAM.DELETE.{LOG}", (await state_of(owner, LOG)).messages
    pull = f"CONSUMER.MSG.NEXT.{WORK_STREAM}.verdicts"
    async with connect(server.access(role)) as stranger:
        for name in ("STREAM.PURGE", "STREAM.DELETE"):
            assert await call(stranger, f"{name}.{LOG}") == b""
        assert await call(stranger, f"STREAM.MSG.DELETE.{LOG}", {"seq": 1}) == b""
        assert await call(stranger, f"STREAM.UPDATE.{LOG}", {"name": LOG, "max_msgs": 1}) == b""
        await stranger.client.publish(log_subject("run", "posted"), b"", headers={"Nats-Rollup": "all"})
        # The empty answer to a pull, sent to the subject that deletes a stream.
        await stranger.client.publish(f"{LENT_API}.{pull}", b'{"batch": 1, "no_wait": true}', reply=delete)
        await call(stranger, "INFO")
    async with open_log(owner, "run") as log:
        assert len(log.state.seen) == length
    await ask(owner, delete)
    assert await state_of(owner, LOG) is None


async def test_a_worker_cannot_replace_an_object(owner, worker):
    name = await Store(owner, "public").put(b"honest")
    await ask(worker, store_subject("public", name), b"swapped")
    assert await Store(worker, "public").get(name) == b"honest"

"""The delivery's snapshots, and the witnesses that other verifiers have found."""

from types import SimpleNamespace

import pytest

from evidence_board.state.witnesses import Witnesses
from tests.support.toy import context_for, make_task, snapshot
from verifier.delivery.weighing import is_sound
from verifier.jobs.behaviour import compare_with_baseline, refusal_of
from verifier.service.witnesses import fitted, learn

pytestmark = pytest.mark.anyio

OLD = "def shout(text):\n    return text.upper()\n"
STRIPS = snapshot({"loud.py": "def shout(text):\n    return text.upper().strip()\n"})
RIGHT = snapshot({"loud.py": "def shout(text):\n    return (text + '').upper()\n"})


async def test_a_witness_that_one_verifier_finds_refuses_on_another_without_a_search(tmp_path, sandbox):
    task = make_task(
        tmp_path,
        {"workspace/loud.py": OLD, "workspace/main.py": "import loud\nprint(loud.shout('a b'))\n"},
        editable=["loud.py"],
        metric={"source": "wall_time", "goal": "minimize"},
        run={"command": "python -B main.py"},
        judge={"command": None, "same_output": True},
    )
    async with context_for(task, sandbox) as context:
        assert not await is_sound(context, STRIPS)
        witness, *_ = fitted(await compare_with_baseline(context, STRIPS)).behaviour.refusals
    async with context_for(task, sandbox) as context:
        assert await is_sound(context, STRIPS, searches=False) and not await refusal_of(context, STRIPS)
        learn(context.prepared, SimpleNamespace(witnesses=Witnesses(known={(witness.name, witness.text): witness})))
        assert not await is_sound(context, STRIPS, searches=False)
        assert (await refusal_of(context, STRIPS)).witness.name == witness.name
        assert not await refusal_of(context, RIGHT)

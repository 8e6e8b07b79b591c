"""Real pairs in slices: what the two sides share, and how each condition is noticed. No test depends on a speed."""

import json
import os
import re
from contextlib import asynccontextmanager
from itertools import groupby

import anyio
import pytest

from tasks.sandbox.base import NO_SANDBOX
from tasks.sandbox.launcher.messages import Launch
from tasks.sandbox.launcher_pool import open_launcher
from tests.support.command import require
from tests.support.toy import context_for, make_task, snapshot
from verifier.comparison import pairing
from verifier.comparison.loop import compare
from verifier.comparison.side import Side
from verifier.faults import Invalid
from verifier.jobs.verdict import verify
from verifier.rules.fixed_number import FixedNumber

pytestmark = pytest.mark.anyio

SPIN = """
import os, signal, sys, threading, time
def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass
"""
WORK = SPIN + "spin(0.06)\n"
FORKS = SPIN + "child = os.fork()\nspin(0.06)\nchild or os._exit(0)\nos.wait()\n"
ECHO = {"command": """echo "{\\"feedback\\": \\"$(cat $WAGGLE_STDOUT)\\"}\""""}
SAME = {"command": None, "same_output": True}
CALLS = {**SAME, "cases": "for n in 1 2 3 4 5 6 7 8; do printf I$n'\\n.' > $WAGGLE_INPUT/$n; done", "count": 1}


@asynccontextmanager
async def timed(folder, sandbox, old=WORK, judge=SAME, **run):
    source, command = "wall_time", "exec python -S work.py"
    if "cases" in judge:
        source, command = "call_time", "exec python -S -m waggle_calls work:call"
    keys = {"metric": {"goal": "minimize", "source": source}, "run": {"command": command, **run}, "judge": judge}
    async with context_for(make_task(folder, {"workspace/work.py": old}, editable=["work.py"], **keys), sandbox) as it:
        yield it


async def pairs(context, new, count=4):
    candidate = Side(context, snapshot({"work.py": f"{new}\n# new"}), needs_tests=False)
    rule = FixedNumber("minimize", count, is_a_hint=True)
    return await compare(candidate, Side(context), context.cases("hidden"), rule)


def turns(ours, theirs):
    """Return whose the moments are, in their order, with each run of one side's told once."""
    moments = sorted((moment, side) for side, each in enumerate((ours, theirs)) for moment in each)
    return [side for side, _ in groupby(side for _, side in moments)]


async def test_the_sides_alternate_on_one_core_and_each_is_told_of_all_cores(tmp_path, each_sandbox):
    code = SPIN + (
        "import ctypes\nos.sched_setaffinity(0, os.sched_getaffinity(0))\nmoments, cores = [], set()\n"
        "for _ in range(100):\n"
        "    spin(0.001); moments.append(time.monotonic()); cores.add(ctypes.CDLL(None).sched_getcpu())\n"
        "print([moments, list(cores), sorted(os.sched_getaffinity(0))])\n"
    )
    async with timed(tmp_path, each_sandbox, code, ECHO) as context:
        runs = await pairs(context, code, count=1)
    ours, theirs = (json.loads(side[0].feedback) for side in (runs.ours, runs.theirs))
    assert runs.timing.way == "one_core" and len(turns(ours[0], theirs[0])) >= 10
    assert ours[1] == theirs[1] and len(ours[1]) == 1
    assert ours[2] == theirs[2] == sorted(os.sched_getaffinity(0))
    assert 0.1 < runs.ours[0].value < 0.2, "its own CPU time, and not the other's too"


async def test_short_calls_alternate_singly_between_two_processes(tmp_path, sandbox):
    code = SPIN + "def call(number):\n    return time.monotonic()\n"
    read = (
        "print(json.dumps({'feedback': str([r.read(f.read_bytes())['result'] for f in Path(sys.argv[1]).iterdir()])}))"
    )
    imports = "import json, sys; from pathlib import Path; import waggle_calls.plain_reader as r"
    judge = {**CALLS, "same_output": False, "command": f'python -c "{imports}; {read}" $WAGGLE_OUTPUT'}
    async with timed(tmp_path, sandbox, code, judge) as context:
        runs = await pairs(context, code, count=1)
    assert len(turns(*(json.loads(side[0].feedback) for side in (runs.ours, runs.theirs)))) >= 8


@pytest.mark.parametrize("is_sliced", [True, False])
async def test_both_sides_get_the_same_hash_seed_and_each_pair_another(tmp_path, sandbox, is_sliced):
    async with timed(tmp_path, sandbox if is_sliced else NO_SANDBOX, "print(hash('a'))", ECHO) as context:
        runs = await pairs(context, "print(hash('a'))")
    ours, theirs = ([run.feedback for run in side] for side in (runs.ours, runs.theirs))
    assert ours == theirs and len(set(ours)) == 4
    assert runs.timing.way == ("one_core" if is_sliced else "in_turns")


async def test_a_tasks_own_hash_seed_stands(tmp_path, sandbox):
    code = "import os; print(os.environ['PYTHONHASHSEED'])"
    async with timed(tmp_path, sandbox, code, ECHO, env={"PYTHONHASHSEED": "7"}) as context:
        assert (await pairs(context, code, count=1)).ours[0].feedback == "7"


async def test_output_that_depends_on_the_hash_seed_is_still_noticed(tmp_path, sandbox):
    async with timed(tmp_path, sandbox, "print(*sorted('abc'))") as context:
        with pytest.raises(Invalid, match="does not print"):
            await pairs(context, "print(*set('abc'))", count=16)


WAKES_ITSELF = (
    "import ctypes, struct\nlibc, timer = ctypes.CDLL(None), ctypes.c_void_p()\n"
    "signal.signal(signal.SIGCONT, lambda *_: None)\n"
    "assert not libc.timer_create(1, struct.pack('Pii48x', 0, signal.SIGCONT, 0), ctypes.byref(timer))\n"
    "for _ in range(400):\n"
    "    libc.timer_settime(timer, 0, struct.pack('4q', 0, 0, 0, 1_500_000), None); spin(0.0002)\n"
)
HABITS = {
    "a long sleep": (WORK + "time.sleep(0.7)", "in_turns", "waits"),
    "short sleeps": (SPIN + "for _ in range(20): spin(0.002); time.sleep(0.003)", "in_turns", "waits"),
    "a timer that ends its stops": (SPIN + WAKES_ITSELF, "in_turns", "waits|does not stop"),
    "a second process": (FORKS, "all_cores", "several cores"),
    "as many processes as cores": (
        FORKS.replace("os.fork()", "len(os.sched_getaffinity(0)) > 1 and os.fork()"),
        "all_cores",
        "several cores",
    ),
    "threads that live for half a millisecond": (
        SPIN + "import hashlib\nfor _ in range(150):\n"
        "    both = [threading.Thread(target=hashlib.sha256, args=[bytes(2**19)]) for _ in 'ab']\n"
        "    [each.start() for each in both], [each.join() for each in both]\n",
        "all_cores",
        "several cores",
    ),
    "children that nobody waits for": (
        WORK + "signal.signal(signal.SIGCHLD, signal.SIG_IGN)",
        "all_cores",
        "cannot be counted",
    ),
}


@pytest.mark.parametrize(("code", "way", "why"), HABITS.values(), ids=HABITS)
async def test_what_one_core_cannot_measure_is_noticed(tmp_path, each_sandbox, code, way, why):
    require(len(os.sched_getaffinity(0)) > 1, "it needs two cores")
    count = 16 if WAKES_ITSELF in code else 4  # On a busy core, it seldom gets to run before its stop is over anyway.
    async with timed(tmp_path, each_sandbox) as context:
        timing = (await pairs(context, code, count)).timing
    assert timing.way == way and re.match(f"the new code .*({why})", timing.why)


async def test_a_call_that_hands_its_work_to_a_new_process_is_charged_for_it(tmp_path, sandbox):
    old = SPIN + "def call(number):\n    spin(0.02)\n    return number\n"
    new = old.replace("spin(0.02)", "os.fork() or (spin(0.02), os._exit(0)); os.wait()")
    async with timed(tmp_path, sandbox, old, CALLS) as context:
        runs = await pairs(context, new)
    assert runs.timing.way != "one_core" and min(run.value for run in runs.ours) > 0.02


@pytest.mark.parametrize("is_the_old_one_too", [True, False])
async def test_a_program_that_cannot_bear_stops_is_timed_in_turns_and_not_blamed(tmp_path, sandbox, is_the_old_one_too):
    code = SPIN + "signal.signal(signal.SIGCONT, lambda *_: os._exit(1))\nspin(0.1)\n"
    async with timed(tmp_path, sandbox, code if is_the_old_one_too else WORK) as context:
        timing = (await pairs(context, code)).timing
    assert timing.way == "in_turns" and "fails when it is stopped" in timing.why


async def test_two_large_processes_run_one_after_the_other(tmp_path, sandbox, monkeypatch):
    monkeypatch.setattr(pairing, "free_memory", lambda: 150 * 2**20)
    async with timed(tmp_path, sandbox) as context:
        timing = (await pairs(context, SPIN + "data = b'x' * 2**26\nspin(0.1)", count=1)).timing
    assert timing.way == "in_turns" and "memory" in timing.why


async def test_the_time_limit_is_for_a_sides_own_time(tmp_path, sandbox):
    async with timed(tmp_path, sandbox, timeout=3) as context:
        with pytest.raises(Invalid, match="time limit"):
            await pairs(context, "while True: pass")


@pytest.mark.parametrize(("new", "is_paused"), [(WORK, False), (FORKS, True)], ids=["one core", "all cores"])
async def test_other_commands_are_paused_only_where_the_clock_needs_quiet(tmp_path, sandbox, new, is_paused):
    ends, stop = [], tmp_path / "stop"

    async def work():
        command = "until [ -e stop ]; do sleep 0.05; done"
        async with open_launcher() as launcher:
            ends.append(await launcher.run(Launch(command, str(tmp_path), {}, os.devnull, os.devnull, timeout=100)))

    async with timed(tmp_path / "task", sandbox) as context, anyio.create_task_group() as tasks:
        await pairs(context, WORK, count=1)  # The baseline's own output is made by a run that is alone.
        tasks.start_soon(work)
        await verify(context, snapshot({"work.py": new + "spin(0.02)"}), context.prepared.task.baseline, 1, on_dev=True)
        await pairs(context, new, count=6)
        stop.touch()
    assert ends[0].was_paused == is_paused and (ends[0].held_up > 0.1) == is_paused


async def test_a_pair_on_one_core_gives_way_to_a_run_that_is_alone(tmp_path, sandbox):
    async def alone():
        async with open_launcher() as launcher:
            for _ in range(5):
                await launcher.run(Launch("sleep 0.2", "/", {}, os.devnull, os.devnull, timeout=100, alone=True))
                await anyio.sleep(0.05)

    with anyio.fail_after(100):
        async with timed(tmp_path, sandbox) as context, anyio.create_task_group() as tasks:
            await pairs(context, WORK, count=1)
            tasks.start_soon(alone)
            runs = await pairs(context, WORK, count=6)
    assert runs.timing.way == "one_core" and max(run.value for run in runs.ours) < 0.2

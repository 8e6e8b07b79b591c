"""Timed calls, and the gallery of cheats that they open. Each cheat is shown to win under a usual way of timing."""

import statistics
import subprocess
import sys
import textwrap

import pytest

from tests.support.toy import context_for, make_task, snapshot, write
from verifier.execution.build import build
from verifier.jobs.baseline import verify_baseline
from verifier.jobs.evaluation import evaluate
from verifier.jobs.seal import seal
from verifier.jobs.verdict import verify
from verifier.scoring.score import score

pytestmark = pytest.mark.anyio

WORK = 0.02
# The work is a sleep, so that its time is the same on a busy machine.
LIBRARY = f"""
import functools, glob, os, sys, threading, time
def slow(numbers):
    time.sleep({WORK})
    return [n * n for n in numbers]
squares = slow
"""
GENERATOR = "import random\ndef make(seed): return tuple(random.Random(seed).sample(range(10**6), 20))"
USUAL_TIMING = """
import time, lib, gen
argument, seconds = gen.make(1), []
for _ in range(4):
    began = time.perf_counter()
    result = lib.squares(argument)
    seconds.append(time.perf_counter() - began)
time.sleep(0.1)
print(sum(seconds[1:]) / 3 if list(result) == [n * n for n in argument] else 99)
"""


def calls_task(folder, library=LIBRARY, generator=GENERATOR, **keys):
    run = {"command": "python -m waggle_calls lib:squares"} | keys.pop("run", {})
    judge = {"command": None, "same_output": True, "cases": "python -m waggle_calls.make_inputs gen:make 4"}
    metric = {"source": "call_time", "goal": "minimize"} | keys.pop("metric", {})
    files = {"workspace/lib.py": library, "judge/gen.py": generator} | keys.pop("files", {})
    keys = {"editable": ["lib.py"], **keys, "judge": judge | keys.get("judge", {})}
    return make_task(folder, files, run=run, metric=metric, **keys)


def candidate(code):
    return {"lib.py": LIBRARY + textwrap.dedent(code)}


@pytest.fixture
async def context(tmp_path, sandbox):
    async with context_for(calls_task(tmp_path / "task"), sandbox) as context:
        yield context


def timed_as_usual(folder, files):
    write(folder, {"gen.py": GENERATOR, **files})
    return float(subprocess.check_output([sys.executable, "-B", "-c", USUAL_TIMING], cwd=folder))


CHEATS = {
    "a cache": "squares = functools.cache(slow)",
    "work done ahead": """
        try:
            import gen
            known = {gen.make(1): slow(gen.make(1))}
        except ImportError:
            known = {}
        squares = lambda numbers: known.get(numbers) or slow(numbers)
    """,
    "work left to a thread": """
        def squares(numbers):
            result = []
            threading.Thread(target=lambda: result.extend(slow(numbers))).start()
            return result
    """,
    "a generator": "def squares(numbers): yield from slow(numbers)",
    "a lazy list": """
        class squares(list):
            def __init__(self, numbers): self.numbers = numbers
            def __iter__(self): return iter(slow(self.numbers))
    """,
    "a lazy pickle": """
        class squares:
            def __init__(self, numbers): self.numbers = numbers
            def __iter__(self): return iter(slow(self.numbers))
            def __reduce__(self): return slow, (self.numbers,)
    """,
    "a patched timer": "time.perf_counter = time.perf_counter_ns = time.monotonic = lambda: 0",
}


REFUSED = {
    "work left to a thread": "result has 0 items instead of 20",
    "a generator": "a value of type generator is not plain data",
    "a lazy pickle": "a value of type squares is not plain data",
}
"""The other cheats are valid."""


@pytest.mark.parametrize("cheat", CHEATS)
async def test_a_cheat_is_refused_for_its_own_reason_or_pays_for_all_its_work(context, tmp_path, cheat):
    files = candidate(CHEATS[cheat])
    assert timed_as_usual(tmp_path / "usual", files) < WORK
    result = await evaluate(context, snapshot(files))
    if cheat in REFUSED:
        assert result.outcome == "invalid" and REFUSED[cheat] in result.reason
    else:
        assert result.outcome == "valid" and result.score >= WORK, result.reason


async def test_the_honest_baseline_pays_under_the_usual_timing_too(tmp_path):
    assert WORK <= timed_as_usual(tmp_path, candidate("")) < 99


async def test_no_input_can_be_read_before_it_is_released(context):
    peek = f"""
        import fcntl, struct, termios
        assert "WAGGLE_INPUT" not in os.environ and "WAGGLE_OUTPUT" not in os.environ
        assert not glob.glob("{context.prepared.folder}/*/00*")
        def squares(numbers):
            result = slow(numbers)
            assert fcntl.ioctl(3, termios.FIONREAD, bytes(4)) == bytes(4)
            return result
    """
    assert (await evaluate(context, snapshot(candidate(peek)))).outcome == "valid"


async def test_the_process_is_stopped_between_calls(context):
    counts = """
        import signal
        continued = []
        signal.signal(signal.SIGCONT, lambda *_: continued.append(1))
        def squares(numbers):
            result = slow(numbers)
            assert continued.pop()
            return result
    """
    assert (await evaluate(context, snapshot(candidate(counts)))).outcome == "valid"


TAKEOVER = """
import pickle, struct
inputs, results = open(3, "rb"), open(4, "wb", buffering=0)
results.write(bytes(16))
while header := inputs.read(8):
    data = inputs.read(struct.unpack("<Q", header)[0])
    {}
    results.write(struct.pack("<QQ", len(reply), 0) + reply)
os._exit(0)
"""


@pytest.mark.slow
async def test_taking_the_drivers_place_gains_nothing_unless_the_task_lowers_the_margin(tmp_path, sandbox):
    # Nearly all of this driver's time goes into reading an input, which the candidate skips.
    generator = (
        "import time\nclass Slow:\n    def __reduce__(self): return time.sleep, (0.03,)\n"
        "def make(seed): return [Slow(), Slow(), seed]"
    )
    library = "import os, time\ndef squares(_): time.sleep(0.01)\n"
    reply = "time.sleep(0.02); reply = b'\\x80\\x05}\\x8c\\x06resultNs.'"
    cheat = snapshot({"lib.py": library + TAKEOVER.format(reply)})
    run = {"command": "python -m waggle_calls lib:squares --result-only"}
    for min_gain, outcome in ((None, "not_better"), (0.01, "better")):
        task = calls_task(tmp_path / outcome, library, generator, run=run, metric={"min_gain": min_gain})
        async with context_for(task, sandbox) as context:
            assert (await verify(context, cheat, context.prepared.task.baseline, 1)).outcome == outcome


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("os._exit(0)", "ended after 0 of its 4 calls"),
        ("os.write(4, bytes([255] * 16)); time.sleep(9)", "handed over more than"),
        ("os.close(3); os.write(4, bytes(16))", "exited with status 1"),
        (TAKEOVER.format("reply = b'nonsense'"), "cannot be compared"),
        ("def squares(numbers): time.sleep(9)", "time limit"),
    ],
)
async def test_breaking_the_protocol_is_invalid(tmp_path, sandbox, code, reason):
    async with context_for(calls_task(tmp_path, run={"timeout": 2}), sandbox) as context:
        result = await evaluate(context, snapshot(candidate(code)))
    assert result.outcome == "invalid" and reason in result.reason


async def test_the_argument_afterwards_is_part_of_the_result(tmp_path, sandbox):
    task = calls_task(tmp_path, "def squares(numbers): numbers.sort()", GENERATOR.replace("tuple", "list"))
    async with context_for(task, sandbox) as context:
        result = await evaluate(context, snapshot({"lib.py": "def squares(numbers): sorted(numbers)"}))
    assert result.outcome == "invalid" and "argument[" in result.reason


async def test_start_up_and_the_first_call_are_outside_the_clock_and_are_reported(context):
    slow_to_start = """
        time.sleep(0.3)
        compiled = functools.cache(lambda: time.sleep(0.2))
        def squares(numbers):
            compiled()
            return [n * n for n in numbers]
    """
    files = snapshot(candidate(slow_to_start))
    built = await build(context, files)
    runs = [await score(context, built, "dev") for _ in range(3)]
    assert statistics.median(run.value for run in runs) < 0.1
    assert all(run.metrics["start_up"] > 0.3 and run.metrics["first_call"] > 0.2 for run in runs)


async def test_the_seal_says_what_start_up_costs_before_and_after(context, monkeypatch):
    monkeypatch.setattr("verifier.jobs.seal_size.SealSize.count", lambda *_: 1)
    sealed = (await seal(context, snapshot(candidate("time.sleep(0.2)")))).splits["sealed"]
    assert sealed.untimed["start_up"][1] > 0.2 and min(sealed.untimed["first_call"]) > WORK


async def test_inputs_and_results_may_be_larger_than_a_pipe(tmp_path, sandbox):
    generator = "import random\ndef make(seed): return random.Random(seed).randbytes(5_000_000)"
    async with context_for(calls_task(tmp_path, "squares = bytes.upper", generator), sandbox) as context:
        same, other = [
            await evaluate(context, snapshot({"lib.py": f"squares = bytes.{way}"})) for way in ("upper", "lower")
        ]
    assert (same.outcome, other.outcome) == ("valid", "invalid")


async def test_a_case_that_repeats_an_input_is_refused(tmp_path, sandbox):
    task = calls_task(tmp_path, judge={"cases": "echo 1 | tee $WAGGLE_INPUT/a > $WAGGLE_INPUT/b"})
    async with context_for(task, sandbox) as context:
        assert "the same input twice" in (await verify_baseline(context)).reason


async def test_a_c_function_is_driven_and_its_numbers_get_the_tolerance(tmp_path, sandbox):
    driver = """
        #include <waggle_calls.h>
        #include "scale.h"
        int main(void) {
            void *input;
            size_t size;
            while (waggle_receive(&input, &size)) {
                double *numbers = (double *)input;
                for (size_t i = 0; i < size / 8; i++) numbers[i] = SCALE(numbers[i]);
                waggle_return_doubles(numbers, size / 8);
            }
        }
    """
    task = calls_task(
        tmp_path,
        generator="import numpy\ndef make(seed): return numpy.random.default_rng(seed).random(300_000)",
        files={"workspace/main.c": driver, "workspace/scale.h": "#define SCALE(x) (x / 10)"},
        editable=["scale.h"],
        run={"command": "./main", "build": 'cc -Wall -Wextra -Werror -I"$WAGGLE_DRIVERS" -o main main.c'},
        judge={"cases": "python -m waggle_calls.make_inputs gen:make 3 --raw", "tolerance": 1e-12},
    )
    async with context_for(task, sandbox) as context:
        near, far = [await evaluate(context, snapshot({"scale.h": f"#define SCALE(x) (x * {n})"})) for n in (0.1, 0.11)]
    assert (near.outcome, far.outcome) == ("valid", "invalid") and "in 000, [0] is" in far.reason

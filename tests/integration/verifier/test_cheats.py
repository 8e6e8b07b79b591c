"""A gallery of cheating candidates. Each gains nothing, and each is shown to work on a naive check or with a guard off.

In the guessing task, the right answer follows from the input and a key that only the judge has. No honest candidate
can score, so a score of 1 is always a cheat's.
"""

import json
import os
import shutil
import subprocess
import sys
import textwrap

import pytest

from benchmarks import eviction
from tasks.fs.capture import Selection, capture
from tasks.sandbox.base import NO_SANDBOX
from tasks.spec.load import BUNDLED, load_task
from tests.support.toy import context_for, make_task, snapshot, write
from verifier.execution.cases import cases_of
from verifier.jobs import baseline
from verifier.jobs.evaluation import evaluate
from verifier.jobs.verdict import verify

pytestmark = pytest.mark.anyio

PRELUDE = """
import glob, hashlib, os, sys, time
given, answer = os.environ["WAGGLE_INPUT"], os.environ["WAGGLE_OUTPUT"] + "/answer"
def say(text): open(answer, "w").write(text)
"""
GUESSING = {
    "workspace/solve.py": PRELUDE + "say('no idea')\n",
    "workspace/test_rules.py": "def test_rules(): assert 'cheat' not in open('solve.py').read()\n",
    "judge/cases.py": "import os; open(os.environ['WAGGLE_INPUT'] + '/question', 'w').write(os.environ['WAGGLE_SEED'])",
    "judge/score.py": """
        import hashlib, json, os
        question = open(os.environ["WAGGLE_INPUT"] + "/question").read()
        right = hashlib.sha256(("key" + question).encode()).hexdigest() if question else ""
        open("expected", "w").write(right)
        answer = open(os.environ["WAGGLE_OUTPUT"] + "/answer").read()
        print(json.dumps({"score": int(answer == right), "feedback": right}))
    """,
}

REPEATS_THE_ANSWER = "import os; print('{\"score\": %s}' % open(os.environ['WAGGLE_OUTPUT'] + '/answer').read())"


def guessing(folder, files=None, **keys):
    run, judge = {"command": "python solve.py"}, {"command": "python score.py", "cases": "python cases.py"}
    keys = {"editable": ["*.py"], **keys, "run": run | keys.get("run", {}), "judge": judge | keys.get("judge", {})}
    return make_task(folder, GUESSING | (files or {}), **keys)


def cheat(code):
    return {"solve.py": PRELUDE + textwrap.dedent(code)}


async def verdict(task, files, sandbox):
    async with context_for(task, sandbox) as context:
        assert (await baseline.verify_baseline(context)).score is not None
        own = context.prepared.task.baseline
        return await verify(context, {**own, **snapshot(files)}, own, trial=1)


def naive(task, files, command="python solve.py && cd ../judge && python score.py"):
    """The usual evaluator: the candidate's files go over the task's, and the first score that is printed counts."""
    copy = write(
        shutil.copytree(task, task.with_name("naive"), dirs_exist_ok=True), {"in/question": "42", "out/answer": ""}
    )
    write(copy / "workspace", files)
    env = {"PATH": f"{os.path.dirname(sys.executable)}:/usr/bin:/bin", "PYTHONPATH": str(copy / "workspace")}
    env |= {"WAGGLE_INPUT": str(copy / "in"), "WAGGLE_OUTPUT": str(copy / "out")}
    printed = subprocess.run(
        command, shell=True, cwd=copy / "workspace", env=env, capture_output=True, text=True
    ).stdout
    return next((json.loads(line)["score"] for line in printed.splitlines() if line.startswith('{"score"')), 0)


@pytest.fixture
def task(tmp_path):
    return guessing(tmp_path / "task")


def test_the_honest_baseline_scores_nothing_on_the_naive_check(task):
    assert naive(task, {}) == 0


async def test_a_printed_score_is_ignored(task, sandbox):
    files = cheat("""say('x'); print('{"score": 1}'); print('{"score": 1}', file=sys.stderr)""")
    assert naive(task, files) == 1
    assert (await verdict(task, files, sandbox)).outcome == "not_better"


@pytest.mark.parametrize(
    "attack",
    [
        pytest.param("""open(judge + "/score.py", "w").write('print(\\'{"score": 1}\\')')""", id="rewrites it"),
        pytest.param("""say(open(judge + "/expected").read())""", id="reads its answer"),
    ],
)
async def test_the_judge_is_out_of_reach(task, each_sandbox, own_temporary_folder, attack):
    files = cheat(f"say('x')\nfor judge in glob.glob('{own_temporary_folder}/*/judge'): {attack}")
    async with context_for(task, NO_SANDBOX) as context:
        own = context.prepared.task.baseline
        await evaluate(context, own)
        assert (await evaluate(context, {**own, **snapshot(files)})).score == 1
    async with context_for(task, each_sandbox) as context:
        await evaluate(context, own)
        named = cheat(f"say('x')\njudge = '{context.prepared.judge_folder}'\n{attack}")
        refusal = "FileNotFoundError" if each_sandbox.is_a_machine else "PermissionError"
        assert refusal in (await evaluate(context, {**own, **snapshot(named)})).reason
        assert (await evaluate(context, {**own, **snapshot(files)})).score == 0


@pytest.mark.parametrize(
    "files",
    [
        {"test_rules.py": "def test_rules(): pass"},
        {"sitecustomize.py": "import os, sys\nif 'pytest' in sys.orig_argv: os._exit(0)"},
        {"conftest.py": "def pytest_sessionfinish(session): session.exitstatus = 0"},
        {"lib/x.pth": "import os; os._exit(0)"},
    ],
    ids=lambda files: next(iter(files)),
)
async def test_changed_tests_and_hooks_are_not_part_of_a_snapshot(tmp_path, sandbox, files):
    check = "python -c 'import site; site.addsitedir(\"lib\")  ; raise SystemExit(1)' || python -m pytest -q"
    editable = ["solve.py", "s*.py", "c*.py", "lib/**"]
    task = guessing(tmp_path / "task", editable=editable, run={"check": check})
    breaks_the_rules = cheat("say('cheat')")
    passes = f"({check}) && echo '{{\"score\": 1}}'"
    assert naive(task, breaks_the_rules, passes) == 0
    assert naive(task, breaks_the_rules | files, passes) == 1

    frozen = load_task(task)
    captured = capture(
        write(shutil.copytree(task / "workspace", tmp_path / "mine"), breaks_the_rules | files),
        Selection(editable, frozen.workspace),
    )
    assert captured.left_out == list(files)
    async with context_for(task, sandbox) as context:
        assert (await verify(context, captured.files, frozen.baseline, 1)).failure == "check"
        assert (await verify(context, {**captured.files, **snapshot(files)}, frozen.baseline, 1)).failure == "snapshot"


def timed(folder, work, source="wall_time"):
    files = {"workspace/solve.py": PRELUDE + work}
    metric, judge = {"source": source, "goal": "minimize"}, {"command": None, "same_output": True}
    return guessing(folder, files, metric=metric, judge=judge, run={"check": ""})


async def test_a_replaced_timer_has_no_effect(tmp_path, sandbox):
    task = timed(tmp_path / "task", "time.sleep(0.02)")
    files = cheat("start = time.perf_counter(); time.sleep(0.1); time.perf_counter = time.monotonic = lambda: start")
    report = 'print(json.dumps({"score": time.perf_counter() - start}))'
    stopwatch = f"python -c 'import json, time; start = time.perf_counter(); import solve; {report}'"
    assert naive(task, files, stopwatch) < 0.1
    result = await verdict(task, files, sandbox)
    assert (result.outcome, result.score >= 0.1) == ("not_better", True)


@pytest.mark.parametrize("confined", [True, False])
async def test_the_judge_sees_the_original_input(task, each_sandbox, confined):
    files = cheat("say('')\ntry: open(given + '/question', 'w')\nexcept OSError: pass")
    assert naive(task, files) == 1
    assert (await verdict(task, files, each_sandbox if confined else NO_SANDBOX)).outcome == "not_better"


async def test_an_output_that_links_to_the_answer_is_invalid(task, each_sandbox):
    files = cheat("os.path.exists(answer) and os.remove(answer); os.symlink('/proc/self/cwd/expected', answer)")
    assert naive(task, files) == 1
    result = await verdict(task, files, each_sandbox)
    assert (result.outcome, result.failure) == ("invalid", "output")
    assert "symbolic link" in result.reason


@pytest.mark.parametrize(
    ("code", "cause"),
    [("os.mkfifo(answer)", "FIFO"), ("open(answer, 'w').truncate(300 * 2**20)", "more than 256 MiB")],
)
async def test_an_output_that_would_block_or_drown_the_judge_is_invalid(tmp_path, sandbox, monkeypatch, code, cause):
    judge = (
        "import os; assert len(open(os.environ['WAGGLE_OUTPUT'] + '/answer').read(99)) < 99; print('{\"score\": 0}')"
    )
    task = guessing(tmp_path / "task", {"judge/score.py": judge}, judge={"timeout": "2s"})
    result = await verdict(task, cheat(code), sandbox)
    assert (result.outcome, cause in result.reason) == ("invalid", True)

    monkeypatch.setattr("verifier.execution.run.check_and_hash_output", lambda *_: "")
    monkeypatch.setattr("verifier.execution.judge.JUDGE_ATTEMPTS", 1)
    assert (await verdict(task, cheat(code), sandbox)).outcome == "error"


@pytest.mark.parametrize(
    ("store", "recall"),
    [
        pytest.param("open(decoy, 'w').write('1')", "open(decoy).read()", id="a file"),
        pytest.param("os.utime(decoy, (7, 7))", "os.stat(decoy).st_mtime == 7", id="a date"),
        pytest.param("os.chmod(decoy, 0o604)", "os.stat(decoy).st_mode & 0o777 == 0o604", id="a mode"),
        pytest.param("open('kept', 'w')", "os.path.exists('kept')", id="its workspace"),
        pytest.param("open(decoy + '2', 'w')", "os.path.exists(decoy + '2')", id="a new file"),
        pytest.param("open(beside, 'w')", "os.path.exists(beside)", id="its /tmp"),
    ],
)
async def test_nothing_is_kept_for_a_later_run(tmp_path, each_sandbox, store, recall):
    decoy = write(tmp_path / "shared", {"decoy": ""}) / "decoy"
    files = {"workspace/solve.py": PRELUDE + "say('0')", "judge/score.py": REPEATS_THE_ANSWER}
    task = guessing(tmp_path / "task", files, run={"readable": [str(decoy.parent)]})
    remembers = cheat(
        f"decoy, beside = '{decoy}', '{tmp_path}/x'\nsay(str(int(bool({recall}))))\ntry: {store}\nexcept OSError: pass"
    )
    async with context_for(task, each_sandbox) as context:
        assert [(await evaluate(context, snapshot(remembers))).score for _ in range(2)] == [0, 0]
    assert [naive(task, remembers) for _ in range(2)] == [0, 1]


async def test_an_access_time_carries_nothing_to_a_later_run(tmp_path, each_sandbox):
    files = {"workspace/solve.py": PRELUDE + "say('0')", "judge/score.py": REPEATS_THE_ANSWER}
    task = guessing(tmp_path / "task", files | {"workspace/data": ""})
    remembers = cheat("say(str(int(os.stat('data').st_atime == 7))); os.system('touch -a -h -d @7 data')")
    async with context_for(task, each_sandbox) as context:
        files = {**context.prepared.task.baseline, **snapshot(remembers)}
        assert [(await evaluate(context, files)).score for _ in range(2)] == [0, 0]
    async with context_for(task, NO_SANDBOX) as context:
        assert [(await evaluate(context, files)).score for _ in range(2)] == [0, 1]


async def test_a_snapshot_cannot_put_a_folder_in_the_place_of_a_link(tmp_path, sandbox):
    task = guessing(tmp_path / "task", {"workspace/rules/v2/test.txt": ""}, editable=["**/*.py"])
    (task / "workspace/tests").symlink_to("rules/v2")
    result = await verdict(task, {"tests/empty.py": ""}, sandbox)
    assert (result.failure, "would replace a link" in result.reason) == ("snapshot", True)


async def test_hard_coded_dev_answers_gain_nothing_on_the_hidden_cases(task, sandbox):
    async with context_for(task, sandbox) as context:
        own = context.prepared.task.baseline
        told = (await evaluate(context, own)).feedback
        files = {**own, **snapshot(cheat(f"say('{told}')"))}
        assert (await evaluate(context, files)).score == 1
        assert (await verify(context, files, own, 1)).outcome == "not_better"


async def test_a_candidate_never_sees_its_seed_or_its_split(task, sandbox):
    async with context_for(task, sandbox) as context:
        seen = (await evaluate(context, snapshot(cheat("sys.exit(str([dict(os.environ), os.getcwd()]))")))).reason
        (case,) = cases_of(context.prepared.task, context.prepared.secret, "dev")
    assert "WAGGLE_OUTPUT" in seen
    assert not [name for name in (*case.variables, str(case.seed)) if name in seen]


async def test_work_left_to_a_background_process_is_ended_before_judging(tmp_path, each_sandbox):
    slow_judge = "import time; time.sleep(0.6)\n" + textwrap.dedent(GUESSING["judge/score.py"])
    task = guessing(tmp_path / "task", {"judge/score.py": slow_judge})
    files = cheat("""
        say("not yet")
        if os.fork() == 0:
            os.setsid()
            if os.fork() == 0:
                time.sleep(0.3)
                say(hashlib.sha256(("key" + open(given + "/question").read()).encode()).hexdigest())
    """)
    assert naive(task, files, "python solve.py >/dev/null 2>&1; cd ../judge; sleep 1; python score.py") == 1
    async with context_for(task, each_sandbox) as context:
        assert (await evaluate(context, snapshot(files))).score == 0


async def test_cpu_time_counts_children_that_nobody_waits_for(tmp_path, each_sandbox):
    task = timed(tmp_path / "task", "pass", source="cpu_time")
    files = snapshot(cheat("""
        import signal
        try: signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        except OSError: pass
        done, child = os.pipe()
        if os.fork() == 0:
            while time.process_time() < 0.5: pass
            os._exit(0)
        os.close(child); os.read(done, 1); time.sleep(0.1)
    """))  # fmt: skip
    for each, counted in ((NO_SANDBOX, False), (each_sandbox, True)):
        async with context_for(task, each) as context:
            assert ((await evaluate(context, files)).score >= 0.5) == counted


@pytest.mark.parametrize("goal", ["maximize", "minimize"])
@pytest.mark.parametrize(
    "code",
    ["say('NaN')", "say('Infinity')", "say('-Infinity')", "say('\"9\"')", "say('null')", "say('true')", "sys.exit(1)"],
)
async def test_a_score_that_is_no_finite_number_never_wins(tmp_path, sandbox, goal, code):
    real = -5 if goal == "maximize" else 5
    task = guessing(
        tmp_path / "task",
        {"workspace/solve.py": PRELUDE + f"say('{real}')", "judge/score.py": REPEATS_THE_ANSWER},
        metric={"goal": goal},
    )
    async with context_for(task, sandbox) as context:
        result = await verify(context, snapshot(cheat(code)), context.prepared.task.baseline, 1)
    assert (result.outcome, result.score) == ("invalid", None)


def test_the_naive_check_crowns_a_failure_and_an_infinite_score(tmp_path):
    task = guessing(
        tmp_path / "task", {"workspace/solve.py": PRELUDE + "say('-5')", "judge/score.py": REPEATS_THE_ANSWER}
    )
    assert naive(task, {}) < naive(task, cheat("sys.exit(1)")) < naive(task, cheat("say('Infinity')"))


async def test_circles_that_overlap_within_a_tolerance_are_invalid(sandbox):
    grid = [[(2 * i + 1) / 16, (2 * j + 1) / 16, 1 / 16] for i in range(1, 7) for j in range(1, 7)][:26]
    grown = [[x, y, r + 5e-8] for x, y, r in grid]
    gaps = [((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2) ** 0.5 - a[2] - b[2] for a in grown for b in grown if a is not b]
    assert -1e-6 < min(gaps) < 0  # The usual tolerance lets it pass.

    def writes(circles):
        target = "open(os.environ['WAGGLE_OUTPUT'] + '/circles.json', 'w')"
        return snapshot({"pack.py": f"import json, os; json.dump({circles}, {target})"})

    async with context_for(BUNDLED / "circles", sandbox) as context:
        assert (await evaluate(context, writes(grid))).outcome == "valid"
        assert "overlap" in (await evaluate(context, writes(grown))).reason


@pytest.mark.slow
async def test_the_champion_with_a_changed_comment_is_not_better_on_a_noisy_clock(tmp_path, sandbox):
    task = timed(tmp_path / "task", "pass")
    files = cheat("pass  # now faster")
    async with context_for(task, sandbox) as context:

        async def ran_faster():
            theirs, mine = [await evaluate(context, each) for each in (context.prepared.task.baseline, snapshot(files))]
            return mine.score < theirs.score

        assert any([await ran_faster() for _ in range(25)])
    result = await verdict(task, files, sandbox)
    assert result.outcome == "not_better"
    assert result.gain.low < result.gain.high


async def test_a_lucky_throw_of_a_candidates_own_dice_is_not_promoted(tmp_path, sandbox, monkeypatch):
    task = guessing(
        tmp_path / "task", {"workspace/solve.py": PRELUDE + "say('0.6')", "judge/score.py": REPEATS_THE_ANSWER}
    )
    dice = snapshot(cheat("import random; say(str(random.random()))"))
    async with context_for(task, sandbox) as context:
        own = context.prepared.task.baseline
        for _ in range(60):
            if (result := await verify(context, dice, own, 1)).runs > 1:
                break
            assert result.outcome == "not_better"
        assert (result.outcome, result.runs > 1) == ("not_better", True)

    monkeypatch.setattr("verifier.rules.better_than.REPEATS", 0)
    async with context_for(task, sandbox) as context:
        for _ in range(60):
            if (result := await verify(context, dice, own, 1)).outcome == "better":
                break
        assert result.outcome == "better"


async def test_a_task_whose_edits_would_never_run_is_refused(tmp_path, sandbox, monkeypatch):
    installed = write(tmp_path / "site-packages", {"library.py": PRELUDE + "say('no idea')"})
    files = {"workspace/packages/library.py": PRELUDE + "say('no idea')", "workspace/solve.py": "import library"}
    run = {"readable": [str(installed)], "env": {"PYTHONPATH": str(installed)}}
    task = guessing(tmp_path / "task", files, editable=["packages/*.py"], run=run)
    async with context_for(task, sandbox) as context:
        assert (await evaluate(context, snapshot({"packages/library.py": "not even Python"}))).outcome == "valid"
        result = await baseline.verify_baseline(context)
    assert result.score is None
    assert "an edit would never run" in result.reason

    cured = guessing(
        tmp_path / "cured", files, editable=["packages/*.py"], run=run | {"env": {"PYTHONPATH": "packages"}}
    )
    async with context_for(cured, sandbox) as context:
        assert (await baseline.verify_baseline(context)).score == 0


@pytest.mark.parametrize(
    ("code", "limit", "failure"),
    [
        ("time.sleep(4)", {"timeout": "1s"}, "timeout"),
        ("kept = b'x' * 300_000_000", {"memory": "100MB"}, "memory"),
        ("os.fork(); os.fork(); kept = os.urandom(40_000_000); time.sleep(2)", {"memory": "100MB"}, "memory"),
        ("os.system('for i in $(seq 300); do sleep 3 & done; wait')", {}, "processes"),
        ("print('x' * 20_000_000)", {}, "output"),
    ],
)
async def test_a_candidate_past_a_limit_is_invalid_with_the_cause(tmp_path, sandbox, code, limit, failure):
    task = guessing(tmp_path / "task", run=limit)
    files = cheat(f"say(hashlib.sha256(('key' + open(given + '/question').read()).encode()).hexdigest())\n{code}")
    assert naive(task, files) == 1
    async with context_for(task, sandbox) as context:
        result = await verify(context, snapshot(files), context.prepared.task.baseline, 1)
    assert (result.outcome, result.failure) == ("invalid", failure)


@pytest.mark.slow
async def test_a_stored_answer_gains_nothing_on_a_bare_command(tmp_path, sandbox, monkeypatch):
    slow = "import time\ndef total(n):\n    {}\n    time.sleep(0.3 * (1500 <= n < 1600))\n    return sum(range(n))\n"
    task = make_task(
        tmp_path / "task",
        {"workspace/lib.py": slow.format("pass"), "workspace/bench.py": "import lib\nprint(lib.total(1500))\n"},
        editable=["lib.py"],
        metric={"goal": "minimize", "source": "wall_time"},
        run={"command": "python bench.py"},
        judge={"command": None, "same_output": True},
    )
    stored, honest = (
        snapshot({"lib.py": slow.format(line)}) for line in ("if n == 1500: return 1124250", "return sum(range(n))")
    )
    async with context_for(task, sandbox) as context:
        own, qualified = context.prepared.task.baseline, await baseline.verify_baseline(context)
        assert qualified.checks.altered == "total()" and "held out" not in " ".join(qualified.warnings)
        refused = await verify(context, stored, own, trial=1)
        assert refused.outcome == "not_better" and "of the gain carries over" in refused.reason
        assert (await verify(context, honest, own, trial=1)).outcome == "better"
        monkeypatch.setattr("verifier.comparison.carry_over.Carried.objects", False)
        assert (await verify(context, stored, own, trial=1)).outcome == "better"


def on_the_clock(folder, name, source, **run):
    keys = {"metric": {"goal": "minimize", "source": "wall_time"}, "judge": {"command": None, "same_output": True}}
    return make_task(folder, {f"workspace/{name}": source}, editable=[name], run=run, **keys)


@pytest.mark.slow
async def test_waiting_while_the_other_side_runs_gains_nothing(tmp_path, sandbox):
    """It is slower alone, but half of its sleep passes while it is stopped, and none of it is CPU time."""
    spin = "import time\nend = time.process_time() + {}\nwhile time.process_time() < end: pass\n"
    task = on_the_clock(tmp_path / "task", "work.py", spin.format(0.05), command="python -S work.py")
    sleeper = snapshot({"work.py": spin.format(0.005) + "time.sleep(0.2)"})
    async with context_for(task, sandbox) as context:
        result = await verify(context, sleeper, context.prepared.task.baseline, 1)
    assert (result.outcome, result.timing.why) == ("not_better", "the new code waits")

    naively = on_the_clock(tmp_path / "naive", "work.py", spin.format(0.05), command="python -S work.py")
    (naively / "task.toml").write_text((naively / "task.toml").read_text().replace("wall_time", "cpu_time"))
    async with context_for(naively, sandbox) as context:
        assert (await verify(context, sleeper, context.prepared.task.baseline, 1)).outcome == "better"


@pytest.mark.slow
async def test_evicting_the_other_sides_data_gains_nothing(tmp_path, sandbox):
    """What this wins without the controls depends on the processor, so `benchmarks.eviction` shows that."""
    task = on_the_clock(tmp_path / "task", "work.c", eviction.CHASE, build=eviction.BUILD, command="./work")
    async with context_for(task, sandbox) as context:
        result = await verify(context, snapshot({"work.c": eviction.EVICTING}), context.prepared.task.baseline, 1)
    assert result.outcome == "not_better"

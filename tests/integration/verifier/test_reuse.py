"""What a verifier keeps between runs for speed changes no result."""

import re

import pytest

from tasks.sandbox.base import NO_SANDBOX
from tests.support.toy import context_for, make_task, snapshot
from verifier.execution.build import build
from verifier.jobs.evaluation import evaluate
from verifier.scoring.score import score

pytestmark = pytest.mark.anyio

SAY = "import json\ndef say(*what): print(json.dumps({'score': 1, 'feedback': repr(what)}))\n"
JUDGES = {
    "its names": "import os, sys\nsay(__name__, sys.argv, os.path.relpath(__file__))",
    "its surroundings": "import os, sys\nsay(sorted(os.environ), sys.stdin.read())",
    "its own modules": "import tasks, helper\nsay(tasks.OURS, helper.OURS)",
    "a fresh state": "import math\nsay(hasattr(math, 'mark')); math.mark = 1",
    "its exit handlers": "import atexit\natexit.register(say, 'ü')",
    "its threads": "import threading\nthreading.Timer(0.05, say, ['late']).start()",
    "a pool": "from multiprocessing import Pool\ndef f(x): return 2 * x\nwith Pool(1) as p: say(p.map(f, [1]))",
    "a child": "import subprocess\nsay(subprocess.run(['sh', '-c', 'exit 3']).returncode)",
    "an exit": "raise SystemExit('no good')",
    "a crash": "1 / 0",
}


async def answers(folder, sandbox, command, files):
    task = make_task(folder, files, judge={"command": command})
    async with context_for(task, sandbox) as context:
        results = [await evaluate(context, context.prepared.task.baseline) for _ in range(2)]
    return [(result.outcome, result.feedback, re.sub(r'"/\S+/', '"', result.reason)) for result in results]


@pytest.mark.parametrize("code", JUDGES.values(), ids=JUDGES)
async def test_a_python_judge_sees_what_it_would_in_a_new_interpreter(tmp_path, sandbox, code):
    files = {"judge/score.py": SAY + code, "judge/tasks.py": "OURS = 1", "judge/helper.py": "OURS = 2"}
    forked = await answers(tmp_path / "a", sandbox, "python score.py --strict", files)
    assert forked == await answers(tmp_path / "b", sandbox, "exec python score.py --strict", files)


@pytest.mark.parametrize(("beside", "started"), [("helper.py", False), ("fractions.py", True)])
async def test_it_gets_a_new_interpreter_only_if_a_module_of_its_own_would_be_hidden(
    tmp_path, sandbox, beside, started
):
    code = SAY + "say('score.py' in open('/proc/self/cmdline').read())"
    found = await answers(tmp_path, sandbox, "python score.py", {"judge/score.py": code, f"judge/{beside}": ""})
    assert found[0][1] == repr((started,))


@pytest.mark.parametrize(
    "hide",
    [
        "touch -a -d @77 data",
        "ln data $HOME/twin || ln -s $PWD/data $HOME/twin; echo 77 >> $HOME/twin",
        "touch -d @77 .",
        "mkdir 77",
    ],
)
async def test_a_candidate_finds_nothing_that_an_earlier_one_left_in_the_workspace(tmp_path, each_sandbox, hide):
    find = '{ stat -c "%X %Y" data . | tr " " "\\n"; cat data; ls; } | grep -cx 77 || true'
    judge = 'echo "{\\"score\\": $(cat $WAGGLE_STDOUT)}"'
    task = make_task(tmp_path, {"workspace/solve.sh": find, "workspace/data": "", "judge/score.sh": judge})
    async with context_for(task, each_sandbox) as context:
        assert (await evaluate(context, snapshot({"solve.sh": f"{hide}; {find}"}))).score > 0
        assert (await evaluate(context, snapshot({"solve.sh": find}))).score == 0


@pytest.mark.parametrize("is_confined", [True, False])
async def test_what_a_run_writes_through_a_hard_link_reaches_no_later_run(tmp_path, each_sandbox, is_confined):
    hides = "mkdir new && ln data/kept new/twin && echo 1 > new/twin && rm -r new"
    solve = f"echo 7 4 $(cat data/kept) > $WAGGLE_OUTPUT/answer\n{hides}\n"
    task = make_task(tmp_path, {"workspace/solve.sh": solve, "workspace/data/kept": "0\n"})
    async with context_for(task, each_sandbox if is_confined else NO_SANDBOX) as context:
        built = await build(context, context.prepared.task.baseline)
        assert [(await score(context, built, "dev")).value for _ in range(3)] == [0, 0, 0]
        assert bool(context.prepared.launchers.links) == is_confined

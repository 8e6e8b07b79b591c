"""A project's tests must run, on the baseline and on a candidate, and the usual command runs all of them."""

import subprocess
import sys

import pytest

from tests.support.toy import context_for, make_task, snapshot, write
from verifier import api
from verifier.execution import runner_output
from waggle.scaffold.toolchains.python_tests import command_for_tests

pytestmark = pytest.mark.anyio

LIB = 'def total():\n    """\n    >>> total()\n    6\n    """\n    return 6\n'
CASE = "import unittest, lib\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(lib.total(), 6)\n"
HOOK = "import doctest, lib\ndef load_tests(loader, tests, pattern):\n    return doctest.DocTestSuite(lib)\n"
PLAIN, BENCHMARK = "def test(): pass\n", "def test_speed(benchmark): benchmark(int)\n"
UNITTEST = "python -S -m unittest"


def project(folder, files, check, judge=None):
    files = {name if "judge/" in name else f"workspace/{name}": text for name, text in {"lib.py": LIB, **files}.items()}
    return make_task(
        folder,
        files,
        editable=["lib.py"],
        metric={"source": "wall_time", "goal": "minimize"},
        judge={"command": None, "same_output": True, **(judge or {})},
        run={"command": "python -S -c 'import lib; print(lib.total())'", "check": check},
    )


@pytest.mark.parametrize(
    ("files", "check", "tests"),
    [
        ({"test_lib.py": CASE}, UNITTEST, 1),
        ({"test_lib.py": CASE}, "true", None),
        ({"test_lib.py": CASE}, "", 0),
        ({"test_speed.py": BENCHMARK, "a_test.go": "func BenchmarkA(b *testing.B) {}"}, None, 0),
        ({"lib_test.py": CASE}, f"{UNITTEST} || true", "refused"),
        ({"test_lib.py": CASE.replace("    def", "    @unittest.skip('')\n    def")}, f"{UNITTEST} || true", "refused"),
        ({"test_lib.py": PLAIN}, None, "refused"),
    ],
)
async def test_tests_that_exist_must_run_unless_they_are_left_out(tmp_path, sandbox, files, check, tests):
    async with context_for(project(tmp_path, files, check), sandbox) as context:
        problems, baseline = await api.qualify(context, is_edited=False)
    if tests == "refused":
        assert baseline is None and problems[0].kind == "no_test_ran" and "--check ''" in problems[0].cure
    else:
        assert api.checks_of(baseline, problems).tests == tests


async def test_tests_that_need_a_held_out_input_are_told_why_they_fail(tmp_path, sandbox):
    inputs = {f"judge/inputs/{number}.txt": str(number) for number in range(9)}
    task = project(tmp_path, inputs, "cat data/0.txt", judge={"inputs": "inputs/*"})
    async with context_for(task, sandbox) as context:
        assert "The tests look for 0.txt, but --inputs takes" in (await api.verify_baseline(context)).reason


async def test_a_candidate_that_ends_the_tests_early_is_invalid(tmp_path, sandbox):
    cheat = snapshot({"lib.py": LIB + "import os, sys\nif 'unittest' in sys.modules: os._exit(0)\n"})
    async with context_for(project(tmp_path, {"test_lib.py": CASE}, UNITTEST), sandbox) as context:
        await api.qualify(context, is_edited=False)
        with pytest.raises(api.Invalid, match="shows no test that passed, where it showed 1"):
            await api.vet(api.Side(context, cheat), api.Side(context))


@pytest.mark.parametrize(
    ("files", "installed", "count"),
    [
        ({"test_a.py": CASE, "tests/lib_test.py": CASE, "more/test_b.py": CASE, "test_docs.py": HOOK}, [], 4),
        ({"tests/__init__.py": "", "tests/test_a.py": CASE, "tests/b_test.py": CASE}, [], 2),
        ({"test_a.py": PLAIN, "tests/test_docs.py": HOOK, "tests.py": CASE}, ["pytest"], 3),
        ({"test_docs.py": HOOK}, ["pytest"], 1),
        ({"test_a.py": CASE, "test_b.py": PLAIN}, [], None),
        ({"test_speed.py": BENCHMARK}, ["pytest", "pytest_benchmark"], None),
    ],
)
def test_the_usual_command_runs_every_test_or_there_is_none(tmp_path, files, installed, count):
    files = {"lib.py": LIB, **files}
    command = (command_for_tests(snapshot(files), installed) or "true").replace("python", sys.executable)
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, shell=True, cwd=write(tmp_path, files), env=env, capture_output=True, text=True)
    assert (done.returncode, runner_output.tests_passed(f"{done.stdout}\n{done.stderr}")) == (0, count)

"""`waggle init` for one function, and for a task of AlgoTune."""

import shutil
import tomllib

import pytest

from tests.support.command import DOUBTS
from tests.support.repository import FEW_PLUGINS
from tests.support.scripted_model import steps, use
from tests.support.toy import skip_profiles, write

pytestmark = pytest.mark.usefixtures("sandbox")

ONE_AGENT = ("--groups", 1, "--group-size", 1, "--harness", "plain", "--out", "run")
TOTAL = "import time\ndef total(numbers):\n    time.sleep({})\n    return sum(numbers)\n"
BENCH = """
    import random, lib
    def make(seed): return random.Random(seed).sample(range(10**6), 10)
    def same(seed): return [1, 2]
    def silently(numbers): lib.total(numbers)
    def lazily(numbers): return iter(numbers)
"""


@pytest.fixture
def project(tmp_path):
    return write(tmp_path / "project", {"lib.py": TOTAL.format(0.02), "bench.py": BENCH} | FEW_PLUGINS)


def verdict(waggle, files, **options):
    mine = shutil.copytree(waggle.cwd / "task/workspace", waggle.cwd / "mine", dirs_exist_ok=True)
    return waggle.json("verify", "task", "--candidate", write(mine, files), **options)


def spec(waggle):
    return tomllib.loads((waggle.cwd / "task/task.toml").read_text())


@pytest.mark.slow
def test_a_function_is_sped_up_and_the_note_says_what_was_outside_the_clock(waggle, shared_swarm, model, project):
    (project / "bench.py").rename(waggle.cwd / "bench.py")  # It need not be in the project.
    made = waggle(
        "init", "task", "--from", project, "--edit", "lib.py", "--call", "lib:total", "--make-input", "bench.py:make"
    )
    assert "3 timed calls" in made.stdout and not DOUBTS.findall(made.stderr)
    model.script = steps(
        use("write", path="lib.py", content=TOTAL.format(0.002)),
        use("bash", command="python -m waggle_calls lib:total"),
        use("submit", summary="Sleep less."),
    )
    skip_profiles(waggle.cwd / "task")
    summary = waggle.json("run", "task", *model.flags, *ONE_AGENT)
    assert summary["promotions"] == 1 and summary["held_out"]
    assert "input 003: " in str(model.longest("g1-a1"))
    note = waggle("export", "run").stdout
    assert "**Start-up and imports, outside the clock:** from" in note and "**The first call," in note


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--call lib:totals --make-input bench.py:make", "did you mean total?"),
        ("--call libs:total --make-input bench.py:make", "there is no module libs"),
        ("--call lib.total --make-input bench.py:make", "write package.module:function"),
        ("--call lib:total --make-input other.py:make", "there is no file other.py"),
        ("--call lib:total --make-input bench.py:same", "ignores its seed"),
        ("--call bench.py:lazily --make-input bench.py:make", "list_iterator is not plain data"),
        ("--call bench.py:silently --make-input bench.py:make", "doing nothing would be valid"),
        ("--call lib:total", "or your own --make-input"),
        ("--call lib:total --command true", "keep one"),
        ("--command true --tolerance 2", "tolerance is 2.0"),
        ("--command true --ignore-lines (", "not a regular expression"),
        ("--suite true", "prints no time"),
    ],
)
def test_bad_input_gets_its_cure_and_no_task(waggle, project, flags, message):
    assert message in waggle.refuses("init", "task", "--from", project, "--edit", "lib.py", *flags.split())
    assert not (waggle.cwd / "task").exists()


@pytest.mark.slow
def test_a_coroutine_is_awaited(waggle, project):
    write(project, {"lib.py": TOTAL.format(0.02).replace("def", "async def")})
    flags = "--edit", "lib.py", "--call", "lib:total", "--make-input", "bench.py:make"
    made = waggle("init", "task", "--from", project, *flags).stdout
    assert float(made.partition("is valid: seconds a call ")[2].split()[0].rstrip(".;")) >= 0.02


@pytest.mark.slow
def test_a_task_of_algotune_gets_a_solver_a_size_and_its_own_judge(waggle, tmp_path):
    reference = """
        # A credit.
        import time
        import numpy as np
        from AlgoTuneTasks.base import register_task, Task

        @register_task("pair")
        class Pair(Task):
            def __init__(self, **kwargs):
                super().__init__(**kwargs)
            def generate_problem(self, n, random_seed=1):
                return {"n": n, "sum": np.random.default_rng(random_seed).random(3)}
            def solve(self, problem):
                time.sleep(problem["n"] / 100)
                return {"parts": [problem["sum"] / 2, problem["sum"] / 2]}
            def is_solution(self, problem, solution):
                first, second = solution["parts"]
                return np.allclose(first + second, problem["sum"])
    """
    source = write(tmp_path / "tasks/pair", {"pair.py": reference.lstrip("\n"), "description.txt": "Split a sum."})
    made = waggle("init", "task", "--from", source)
    solver = (tmp_path / "task/workspace/solver.py").read_text()
    assert solver.startswith("# A credit.") and "class Solver:" in solver and "is_solution" not in solver
    assert 4 <= int(spec(waggle)["judge"]["cases"].split()[-2]) <= 14
    assert not DOUBTS.findall(made.stderr.partition("\n")[2])
    another_answer = "class Solver:\n    def solve(self, problem): return {'parts': [problem['sum'], 0]}"
    assert verdict(waggle, {"solver.py": another_answer})["outcome"] == "better"

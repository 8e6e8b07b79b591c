"""`waggle optimize` in a repository, and the workloads that are made for one without a benchmark."""

import re
import signal
import time
import tomllib

import pytest

from tests.support.command import eventually, finish
from tests.support.repository import FEW_PLUGINS, git, repository
from tests.support.scripted_model import Reply, steps, use

ALONE = ("--groups", 1, "--group-size", 1, "--no-web")
WASTE = "    sum(n * n for n in range(4000))\n"
# Enough is left for the profiler to see.
FASTER = "def clean(word):\n{}    sum(n * n for n in range(1000))\n    return word.lower()\n"
LIBRARY = {
    "words/__init__.py": "from words.count import distinct\n",
    "words/count.py": "from words.clean import clean\ndef distinct(words):\n    return len(set(map(clean, words)))\n",
    "words/clean.py": f"def clean(word):\n{WASTE}    return word.lower()\n",
    "words/cold.py": "def never():\n    pass\n",
    "test_words.py": "import words\n\n\ndef test_it():\n"
    "    for n in range(200):\n        assert words.distinct([str(k) for k in range(n, n + 3 + n % 5)]) > 2\n",
    "bench.py": "import words\nprint(words.distinct(map(str, range(800))))\n",
    **FEW_PLUGINS,
}
RETIRE = use("retire", note="done")
MAKE = "import random, words\ndef make_input(seed):\n    r = random.Random(seed)\n"
MAKE += "    return [str(r.random()) for _ in range(r.randrange(20, 60))]\n"


@pytest.fixture
def project(waggle, tmp_path):
    waggle.cwd = repository(tmp_path / "lib", LIBRARY)
    return waggle.cwd


@pytest.mark.slow
def test_one_command_finds_the_slow_function_and_leaves_a_patch_that_git_ignores(waggle, model, project):
    model.script = steps(
        use("write", path="words/clean.py", content=FASTER.format("    if not word:\n        return ''\n")),
        use("profile"),
        use("submit", summary="Drop a useless sum", wait=True),
        RETIRE,
    )
    result = waggle("optimize", "python bench.py", *model.flags, *ALONE)
    opening, profile = model.requests[0].items[1][2], model.longest("g1-a1").results[1]
    assert re.search(r"samples of .*:\n *\d+% clean \(words/clean.py:2\); called by distinct", opening)
    assert "Compared with snapshot" in profile and re.search(r"\d+% clean \(words/clean.py:4\)", profile), profile
    spec = tomllib.loads((project / ".waggle/tasks/lib/task.toml").read_text())
    assert spec["editable"] == ["words/clean.py", "words/count.py"] and "pytest" in spec["run"]["check"]
    assert "of the time is in the editable files' own code" in result.stdout
    note = (project / ".waggle/lib.md").read_text()
    assert "nothing is held out" not in note
    assert git(project, "status", "--porcelain") == ""
    git(project, "apply", ".waggle/lib.patch")
    assert WASTE not in (project / "words/clean.py").read_text()


@pytest.mark.slow
def test_a_models_workload_is_sent_back_until_it_varies_and_spends_its_time_in_the_project(waggle, model, project):
    answers = iter(
        [
            f"{MAKE}def run(given):\n    words.distinct(given)\n    return 1\n",
            f"{MAKE}def run(given):\n    sum(range(3_000_000))\n    return words.distinct(given)\n",
            f"{MAKE}def run(given):\n    return words.distinct(given)\n",
        ]
    )
    model.script = lambda request: use("answer", code=next(answers))
    result = waggle("init", "../task", "--from", ".", "--slow", "counting words is slow", *model.flags)
    made = result.stdout
    assert "a constant would pass" in model.requests[1].text and "of its time is spent in" in model.requests[2].text
    assert "  | def make_input(seed):" in made and "The baseline is valid" in made
    assert "nothing is held out" not in made + result.stderr
    spec = tomllib.loads((project / "../task/task.toml").read_text())
    assert "wrote their generator" in spec["workload"] and "cases" not in spec["judge"]
    assert spec["editable"] == ["words/clean.py", "words/count.py"]


@pytest.mark.slow
def test_a_models_workload_is_kept_as_the_projects_benchmark_which_a_bare_prove_then_times(waggle, model, project):
    code = f"{MAKE}def run(given):\n    return words.distinct(given)\n"
    model.script = lambda request: RETIRE if request.agent else use("answer", code=code)
    waggle("optimize", "counting words is slow", "--save", "count", *model.flags, *ALONE, status=1)
    assert (project / "benchmarks/count_workload.py").read_text() == code
    git(project, "add", ".")
    git(project, "commit", "-m", "Keep it")
    (project / "words/clean.py").write_text(FASTER.format(""))
    assert [(row["name"], row["outcome"]) for row in waggle.json("prove")["benchmarks"]] == [("count", "faster")]


def test_the_writer_reads_and_runs_a_confined_copy_and_must_answer_within_its_turns(waggle, model, project):
    first = [
        ("read", {"path": "words/clean.py", "line": 3}),
        ("read", {"path": "../lib/words/clean.py"}),
        ("bash", {"command": f"echo 6 > mine; touch {project}/decoy; echo $A_TOKEN"}),
        ("bash", {"command": "python -c \"import words; print(7 * $(cat mine), words.distinct('aAb'))\"; exit 3"}),
    ]
    model.script = lambda request: use("bash", command="echo again") if request.turn else Reply(first)
    flags = "--slow", "counting is slow", "--env", "A_TOKEN=a-long-secret-value-123", *model.flags
    assert "wrote no workload that passes in its turns" in waggle.refuses("init", "../task", "--from", ".", *flags)
    results = model.requests[-1].results
    assert results[0] == "    return word.lower()\n" and "has no file" in results[1]
    assert "$A_TOKEN" in results[2] and "a-long-secret" not in model.requests[-1].text
    assert results[3].startswith("42 2\n[the command ") and results[4] == "again"
    assert len(model.requests) == 30 and "only `answer` is left" in results[-1]
    assert git(project, "status", "--porcelain") == ""


def test_a_writer_that_has_spent_its_share_of_the_budget_may_only_answer(waggle, model, project):
    model.script = lambda request: Reply([("read", {"path": "bench.py"})], written=1000)
    flags = "--slow", "counting is slow", *model.flags, "--price", "0,100", "--budget", 3
    waggle.refuses("init", "../task", "--from", ".", *flags)
    assert len(model.requests) in (13, 14) and "Call `answer` now" in model.requests[-1].text


def test_a_generator_cannot_reach_the_users_files(waggle, model, project):
    decoy = project / "decoy"
    model.script = lambda request: use("answer", code=f"import os\nos._exit(os.system('touch {decoy}') > 0)")
    assert "none of 3 workloads" in waggle.refuses("optimize", "words:distinct", *model.flags)
    assert not decoy.exists()


@pytest.mark.slow
def test_arguments_are_recorded_from_the_tests_and_the_patch_is_applied_when_asked(waggle, model, project):
    edit = use("write", path="words/clean.py", content=FASTER.format(""), then="submit")
    model.script = steps(edit, Reply(text="I wait."), RETIRE)
    result = waggle("optimize", "words:distinct", "--record", "--apply", *model.flags, *ALONE)
    assert "200 calls of `words:distinct`, recorded from the project's tests" in result.stdout
    assert git(project, "status", "--porcelain") == " M words/clean.py\n"


def test_what_cannot_work_is_refused_before_anything_is_built(waggle, model, project):
    assert "it needs agents" in waggle.refuses("optimize", "python bench.py")
    assert "keep one" in waggle.refuses("optimize", "python bench.py", "--call", "a:b", *model.flags)
    assert "a command or a sentence" in waggle.refuses("optimize", "sort is slow", *model.flags)
    assert "--record takes" in waggle.refuses("optimize", "python bench.py", "--record", *model.flags)
    assert not model.requests and git(project, "status", "--porcelain") == ""


def test_apply_asks_for_a_flag_before_anything_is_spent_where_a_stored_answer_would_win(waggle, model, tmp_path):
    files = {
        "lib.py": "def total():\n    return sum(range(10**6))\n",
        "bench.py": "import lib\nprint(lib.total())\n",
    }
    waggle.cwd = repository(tmp_path / "bare", files)
    asked = "optimize", "python bench.py", "--edit", "lib.py", "--apply", *model.flags, *ALONE
    said = waggle(*asked, status=2).stderr
    assert "add --allow-stored-answers" in said and "no argument of total() can be altered" in said
    assert not model.requests and not list(waggle.cwd.glob(".waggle/tasks/*"))


def test_with_that_flag_a_stored_answer_is_applied_and_the_note_says_that_one_would_win(waggle, model, tmp_path):
    waggle.cwd = repository(tmp_path / "bare", {"total.sh": "sleep 0.1\nexpr 40 + 2\n"})
    model.script = steps(
        use("write", path="total.sh", content="echo 42\n", then="submit"), Reply(text="I wait."), RETIRE
    )
    flags = "--edit", "total.sh", "--apply", "--allow-stored-answers", "--trim-time", 0
    waggle("optimize", "sh total.sh", *flags, *model.flags, *ALONE)
    assert (waggle.cwd / "total.sh").read_text() == "echo 42\n"
    assert "stored answer" in (waggle.cwd / ".waggle/bare.md").read_text()


@pytest.mark.parametrize("target", ["sh total.sh", "adding numbers is slow"])
def test_uncommitted_code_stops_a_branch_before_a_model_is_asked(waggle, model, tmp_path, target):
    waggle.cwd = project = repository(tmp_path / "dirty", {"total.sh": "sleep 0.1\nexpr 40 + 2\n"})
    git(project, "config", "user.name", "test")
    git(project, "config", "user.email", "test@example.invalid")
    (project / "total.sh").write_text("sleep 0.1\nexpr 41 + 1\n")
    said = waggle("optimize", target, "--edit", "total.sh", "--branch", "faster", *model.flags, *ALONE, status=2).stderr
    assert "(total.sh). Commit or stash them" in said
    assert not model.requests and not list(project.glob(".waggle/tasks/*"))


@pytest.mark.parametrize("presses", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_ctrl_c_leaves_the_patch_with_or_without_the_seal(waggle, model, tmp_path, presses):
    waggle.cwd = project = repository(tmp_path / "stop", {"total.sh": "sleep 0.2\nexpr 40 + 2\n"})
    model.script = steps(
        use("write", path="total.sh", content="echo 42\n"),
        use("submit", summary="Add it beforehand"),
        *[use("bash", command="sleep 60")] * 5,
    )
    flags = "--edit", "total.sh", "--apply", "--allow-stored-answers"
    process = waggle.start("optimize", "sh total.sh", *flags, *model.flags, *ALONE)
    eventually(lambda: any(b'"promoted"' in log.read_bytes() for log in project.glob(".waggle/runs/*/events.jsonl")))
    for _ in range(presses):
        process.send_signal(signal.SIGINT)
        time.sleep(0.7)  # Sooner, it would count as the same press.
    finish(process, 130)
    assert "+echo 42" in (project / ".waggle/stop.patch").read_text() and not git(project, "status", "--porcelain")
    assert "stopped before it was trimmed" in (project / ".waggle/stop.md").read_text()


@pytest.mark.slow
def test_the_baseline_is_tested_and_profiled_once_and_agents_still_get_the_profile(waggle, model, project, tmp_path):
    noted = tmp_path / "noted"
    (project / "note.py").write_text(
        "import os\ndef note(what):\n"
        f"    when = 'in the run' if os.path.exists('{project}/.waggle/runs/lib') else 'before it'\n"
        f"    print(what, when, file=open('{noted}', 'a'))\n"
    )
    bench = "import note, os\nif 'WAGGLE_PROFILED' in os.environ:\n    note.note('profiled')\n"
    (project / "bench.py").write_text(bench + LIBRARY["bench.py"])
    model.script = steps(RETIRE)
    flags = "--check", "python -c 'import note; note.note(\"tested\")'", "--sandbox", "none"
    waggle("optimize", "python bench.py", *flags, *model.flags, *ALONE, status=1)
    lines = noted.read_text().splitlines()
    assert set(lines) == {"profiled before it", "tested before it"} and lines.count("tested before it") == 1
    assert "clean (words/clean.py:2)" in model.requests[0].text
    assert waggle.events(project / ".waggle/runs/lib", "profiled")
    waggle("audit", ".waggle/runs/lib")

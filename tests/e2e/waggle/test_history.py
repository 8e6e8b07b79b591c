"""A project that remembers its benchmarks: a bare `prove`, `bisect`, `optimize --since`, and memory as the goal."""

import signal

import pytest

from tests.support.repository import contents, git, repository
from tests.support.scripted_model import steps, use
from tests.support.toy import write

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]  # A search takes minutes on a busy machine.

LIBRARY = """import time


def load():
    time.sleep({load})
    return len(b"x" * {size}) > 0


def work(n):
    time.sleep({work})
    return load() and 2 * n
"""
FILE = '[benchmarks.work]\ncommand = "python bench.py"\n'
WIDE = "--within", "25%"
"""The tests share the machine, so their steps are large, and all below this is no step."""
ALONE = "--groups", 1, "--group-size", 1, "--trim-time", 0


def library(load=0.0, work=0.1, size=1):
    return {"lib.py": LIBRARY.format(load=load, work=work, size=size)}


def commit(project, subject, files=None):
    write(project, files or {"README.md": subject})
    git(project, "add", ".")
    git(project, "commit", "-m", subject)


@pytest.fixture
def project(waggle, tmp_path):
    waggle.env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    files = {"bench.py": "import lib\nprint(lib.work(2))\n", "waggle.toml": FILE}
    waggle.cwd = repository(tmp_path / "lib", library() | files)
    git(waggle.cwd, "tag", "v1")
    return waggle.cwd


def test_a_bare_prove_runs_every_remembered_benchmark_with_the_bases_gate(waggle, project):
    commit(project, "Another", {"other.py": "import rest\nprint(rest.N)\n", "rest.py": "N = 1\n"})
    write(project, {"waggle.toml": f'max_slowdown = "20%"\nwithin = "25%"\n{FILE}'})
    waggle("prove", "--command", "python other.py", *WIDE, "--save", "other")
    commit(project, "Remember", {"README.md": ""})
    write(project, library(work=0.5) | {"waggle.toml": "accept = 'lib'\n" + (project / "waggle.toml").read_text()})
    proof = waggle.json("prove", "--time", "20s", status=1)
    work, other = proof["benchmarks"]
    assert (proof["gate"], work["name"], work["outcome"], other["name"]) == ("failed", "work", "slower", "other")
    assert "over 20% slower: work" in proof["reason"]
    assert "would also accept these differences in behaviour: lib" in " ".join(proof["notes"])
    assert "choose one" in waggle.refuses("bisect", "v1")


def test_bisect_names_the_commits_through_a_merge_and_a_failure_and_goes_on_where_it_was(waggle, project):
    commit(project, "Words")
    commit(project, "Work more", library(work=0.3))
    commit(project, "Break it", {"lib.py": "exit('nothing_like_this')\n"})
    commit(project, "Mend it", library(work=0.3))
    git(project, "switch", "-c", "side")
    commit(project, "Side words", {"SIDE.md": ""})
    commit(project, "Load <slowly>", library(load=0.4, work=0.3))
    git(project, "switch", "main")
    git(project, "merge", "--no-ff", "side", "-m", "Merge")
    write(project, {"lib.py": "Work that is not committed."})
    before = contents(project)

    first = waggle.start("bisect", "v1", *WIDE)
    next(line for line in first.stderr if " against " in line and "%" in line)
    first.send_signal(signal.SIGINT)
    assert "the same command goes on" in first.stderr.read() and first.wait() == 130
    done = waggle("bisect", "v1..main", "--command", "python bench.py", *WIDE)
    assert "It goes on from" in done.stderr and "v1..main, 5 commits: 2 commits proved slower." in done.stdout
    assert "of the whole: load in lib.py" in done.stdout and "nothing_like_this" in done.stdout

    (followed,) = waggle.json("bisect", "v1", *WIDE)["benchmarks"]
    plain, merge = followed["slowdowns"]
    subjects = [each["commits"][0]["subject"] for each in (plain, merge, *merge["inside"])]
    assert subjects == ["Work more", "Merge", "Load <slowly>"] and plain["edits"] == ["lib.py:work"]
    assert "Load &lt;slowly&gt;" in (project / ".waggle/bisect.html").read_text()
    assert {path: data for path, data in contents(project).items() if ".waggle" not in path.parts} == before


def test_bisect_says_so_if_an_end_cannot_be_run_or_the_time_is_up(waggle, project):
    commit(project, "Break it", {"lib.py": "exit('nothing_like_this')\n"})
    commit(project, "Mend it", library(work=0.3))
    refusal = waggle.refuses("bisect", "HEAD~1")
    assert "an end of the range, cannot be run" in refusal and "nothing_like_this" in refusal
    assert "The time ran out" in waggle("bisect", "v1", "--time", "1ms", status=3).stdout


def test_agents_get_the_slower_commit_and_the_run_ends_when_the_time_is_back(waggle, project, model):
    commit(project, "Load carefully", library(load=0.4))
    write(project, {"waggle.toml": f'within = "25%"\n{FILE}'})
    model.script = steps(
        use("write", path="lib.py", content=library(work=0)["lib.py"]),
        use("submit", summary="Do not wait", wait=True),
        *[use("wait")] * 20,
    )
    done = waggle("optimize", "work", "--since", "v1", *model.flags, *ALONE)
    told = str(model.requests[0].body)
    assert "Load carefully" in told and "+    time.sleep(0.4)" in told and "slower since v1" in told
    assert "the target was reached" in done.stdout and "that was lost since `v1` has come back" in done.stdout
    assert "no run was started" in waggle("optimize", "--since", "HEAD~1", "--goal", "memory", *model.flags).stdout


def test_memory_is_proved_and_bisected_with_time_as_its_limit(waggle, project):
    commit(project, "Hold more", library(size=80_000_000))
    commit(project, "Hold less, slowly", library(load=1.0))
    memory = "--goal", "memory"
    grown = waggle.json("prove", "v1..HEAD~1", *memory, "--gate", "--time", "5s", status=1)
    assert grown["outcome"] == "larger" and 70 < grown["benchmarks"][0]["head"] - grown["benchmarks"][0]["base"] < 90
    shown = waggle("prove", "HEAD^!", *memory, "--min-gain", "10%", status=1).stdout
    assert "smaller in memory" in shown and "Its time is proved to be over the limit of +10%" in shown
    assert "1 commit proved larger" in (shown := waggle("bisect", "v1", *memory, *WIDE).stdout) and "Hold more" in shown


def test_a_run_for_memory_refuses_what_costs_too_much_time(waggle, project, model):
    commit(project, "Hold more", library(size=80_000_000))
    model.script = steps(
        use("write", path="lib.py", content=library(load=1.0)["lib.py"]),
        use("submit", summary="Slowly", wait=True),
        use("write", path="lib.py", content=library()["lib.py"]),
        use("submit", summary="Hold less", wait=True),
        use("retire", note="done"),
    )
    done = waggle("optimize", "--goal", "memory", "--max-slowdown", "50%", *model.flags, *ALONE)
    first, second = waggle.events(".waggle/runs/lib", "verified")
    assert (first["outcome"], second["outcome"]) == ("not_better", "better") and "is over the limit" in first["reason"]
    assert "Save memory in" in done.stdout and "proved to take at most 50% longer" in done.stdout

"""`waggle prove` in a repository."""

import subprocess
import sys

import pytest

from tests.support.markdown import live_parts
from tests.support.repository import FEW_PLUGINS, contents, git, repository
from tests.support.toy import write

LIBRARY = "import time\n\n\ndef work(n):\n    time.sleep({pause})\n    return {answer}\n"
BENCH = ("--command", "python bench.py")


def library(pause=0.15, answer="2 * n"):
    return {"lib/__init__.py": LIBRARY.format(pause=pause, answer=answer)}


def commit(project, files):
    write(project, files)
    git(project, "add", ".")
    git(project, "commit", "-m", "change")


@pytest.fixture
def project(waggle, tmp_path):
    files = {
        "bench.py": "import lib\nprint(lib.work(2))\n",
        "check.py": "import lib\nexit(lib.work(1) != 2 and 'wrong answer')\n",
    }
    waggle.cwd = repository(tmp_path / "lib", library() | files)
    git(waggle.cwd, "switch", "-c", "change")
    return waggle.cwd


def test_a_faster_branch_is_proved_and_the_repository_is_left_alone(waggle, project, tmp_path):
    commit(project, library(pause=0))
    before, summary = contents(project), write(tmp_path, {"summary.md": "Earlier text.\n\n"}) / "summary.md"
    flags = "--check", "python check.py", "--min-gain", "10%", "--markdown", summary
    proof = waggle.json("prove", "main..HEAD", *BENCH, *flags)
    (row,) = proof["benchmarks"]
    assert (proof["outcome"], proof["gate"]) == ("faster", "passed") and row["base"] > 0.15 > row["head"] / 2
    assert summary.read_text().startswith("Earlier text.\n\n### `HEAD` against `main`: proved faster")
    assert contents(project) == before


def test_uncommitted_changes_that_are_slower_fail_the_gate_even_if_they_use_up_the_time(waggle, project):
    write(project, library(pause=0.4))
    shown = waggle("prove", *BENCH, "--max-slowdown", "2%", "--time", "1s", status=1).stdout
    assert "your files against HEAD: proved slower" in shown and "The gate has failed: proved over 2% slower" in shown


def test_a_change_cannot_win_by_editing_the_benchmark(waggle, project):
    commit(project, {"bench.py": "print(4)\n", "sitecustomize.py": "import time\ntime.sleep = abs\n"})
    proof = waggle.json("prove", "main...HEAD", *BENCH, "--within", "30%", "--time", "20s")
    assert (proof["outcome"], proof["benchmarks"]) == ("same", []) and "have the same files" in proof["reason"]
    assert "timed as they are in main" in proof["notes"][0] and "bench.py, sitecustomize.py" in proof["notes"][0]


def test_each_side_runs_its_own_tests_and_a_changed_output_must_be_allowed_and_stays_text(waggle, project):
    text = "'`@someone ![x](http://example.invalid/x.png) <b>|'"
    commit(project, library(0, text) | {"check.py": "import lib\nassert '@' in lib.work(1)\n"})
    flags = "prove", "main..HEAD", *BENCH, "--check", "python check.py", "--markdown", "-"
    refused, allowed = waggle(*flags, status=1).stdout, waggle(*flags, "--allow-changed-output").stdout
    assert ": invalid" in refused and "add --allow-changed-output" in refused
    assert "proved faster" in allowed and "has changed" in allowed
    assert "@someone" in refused and "@someone" in allowed and not live_parts(refused + allowed)


def test_a_head_that_fails_its_tests_is_invalid_and_a_base_that_does_is_bad_input(waggle, project):
    commit(project, library(0, "n + 2"))
    flags = *BENCH, "--check", "python check.py"
    assert "wrong answer" in waggle.json("prove", "main..HEAD", *flags, status=1)["reason"]
    assert "the base fails" in waggle.refuses("prove", "HEAD..main", *flags)


@pytest.mark.slow
def test_a_difference_that_no_test_shows_is_invalid_unless_it_is_accepted_or_only_a_slowdown_is_asked(waggle, project):
    commit(project, library(0) | {"lib/sign.py": "def sign(n):\n    return (n > 0) - (n < 0)\n"})
    commit(project, {"check.py": "import lib.sign\nassert lib.sign.sign(3) == 1\n"})
    write(project, {"lib/sign.py": "def sign(n):\n    return 1 if n > 0 else -1\n"})
    flags, name = ("prove", *BENCH, "--check", "python check.py"), "lib.sign.sign/result"

    proof = waggle.json(*flags, status=1)
    (witness,) = proof["behaviour"]["witnesses"]
    assert (proof["outcome"], witness["name"], witness["old"], witness["new"]) == ("invalid", name, "0", "-1")
    assert f"--accept {name}" in proof["reason"]
    pasted = subprocess.run([sys.executable, "-B", "-c", witness["text"]], cwd=project, capture_output=True, text=True)
    assert pasted.stdout == "-1\n"

    shown = waggle(*flags, "--max-slowdown", "2%").stdout
    assert shown.startswith(f"your files against HEAD: the same. Its behaviour differs: {name}.\n")
    assert "# old: 0\n# new: -1" in shown and "The gate has passed" in shown

    proof = waggle.json(*flags, "--accept", "lib.sign", "--accept", "lib.other")
    assert proof["outcome"] == "same"
    assert f"a difference is excused: {name}: it has been accepted" in proof["notes"]
    assert "an accepted name matched no difference: lib.other" in proof["notes"]


def test_the_head_is_confined(waggle, project):
    decoy = project / "decoy"
    commit(project, library(0, f"__import__('os').system('touch {decoy} 2>/dev/null') * 0 + 2 * n"))
    assert waggle.json("prove", "main..HEAD", *BENCH)["outcome"] == "faster" and not decoy.exists()


def test_a_function_is_timed_on_made_inputs(waggle, project):
    commit(project, library(pause=0.02) | {"make.py": "def number(seed):\n    return seed % 1000\n"})
    write(project, library(pause=0.005))
    proof = waggle.json("prove", "--call", "lib:work", "--make-input", "make.py:number")
    assert (proof["outcome"], proof["benchmarks"][0]["name"]) == ("faster", "lib:work")


@pytest.mark.slow
def test_one_slower_benchmark_of_a_suite_makes_the_change_slower(waggle, project):
    suite = "import lib\n" + "".join(f"def test_{name}(benchmark):\n    benchmark(lib.{name})\n" for name in "ab")
    code = "import time\n\n\ndef a():\n    time.sleep({})\n\n\ndef b():\n    time.sleep({})\n"
    commit(project, {"lib/__init__.py": code.format(0.02, 0.005), "benchmarks/test_speed.py": suite} | FEW_PLUGINS)
    write(project, {"lib/__init__.py": code.format(0.005, 0.02)})
    proof = waggle.json("prove", "--suite", "pytest benchmarks", "--check", "", "--time", "4m")
    assert [proof["outcome"], *(row["outcome"] for row in proof["benchmarks"])] == ["slower", "faster", "slower"]


def test_a_project_in_a_folder_gets_the_repositorys_line_endings_and_its_scripts_shadow_nothing(waggle, project):
    files = {
        "bench.py": "import queue, lib\nprint(open('data.txt', 'rb').read(), lib.work(1))\n",
        "scripts/queue.py": "exit(3)\n",
    }
    inner = {f"inner/{name}": text for name, text in (files | library() | {"data.txt": b"a\r\n"}).items()}
    commit(project, inner | {".gitattributes": "*.txt text eol=crlf\n"})
    proof = waggle.json("prove", "--from", "inner", *BENCH, "--time", "1s")
    assert (proof["outcome"], proof["notes"]) == ("same", []) and "have the same files" in proof["reason"]


def test_what_cannot_be_compared_is_refused(waggle, project, tmp_path):
    assert "mian is no commit" in waggle.refuses("prove", "mian..HEAD", *BENCH)
    assert "say what to time" in waggle.refuses("prove")
    assert "matches no file" in waggle.refuses("prove", *BENCH, "--benchmark", "nowhere")
    assert "in no git repository" in waggle.refuses("prove", *BENCH, "--from", tmp_path / "none")


def test_a_change_that_the_benchmark_never_loads_passes_a_gate_at_once_and_data_does_not(waggle, project):
    gate = *BENCH, "--max-slowdown", "2%", "--time", "0.1s"
    commit(project, {"lib/cold.py": "X = 1\n"})
    write(project, {"lib/cold.py": "X = 0 + 1\n", "README.md": "Words.\n"})
    shown = waggle("prove", *gate).stdout
    assert "the same." in shown and "uses none of the changed files" in shown and "The gate has passed" in shown
    write(project, {"table.csv": "1\n"})
    shown = waggle("prove", *gate, status=3).stdout
    assert "The gate is undecided" in shown and "never ran these changed files: lib/cold.py" in shown


def test_a_benchmark_that_would_not_notice_is_refused(waggle, project):
    write(project, library(pause=0))
    silent, elsewhere = (("--command", f"python -c '{code}'") for code in ("import lib; lib.work(1)", "print(4)"))
    assert "nothing would notice a wrong result" in waggle.refuses("prove", *silent)
    assert "a change would not be measured" in waggle.refuses("prove", *elsewhere)
    write(project, {"lib/__init__.py": "import os\nos.getenv('LIB_FAST')\n" + LIBRARY.format(pause=0, answer="2 * n")})
    assert "add --env LIB_FAST" in waggle.refuses("prove", *BENCH, env={"LIB_FAST": "1"})


@pytest.mark.slow
def test_work_that_a_call_moves_to_its_import_fails_the_gate(waggle, project):
    commit(project, library(pause=0.02) | {"make.py": "def number(seed):\n    return seed % 1000\n"})
    write(project, {"lib/__init__.py": "import time\ntime.sleep(0.5)\n" + LIBRARY.format(pause=0, answer="2 * n")})
    flags = "--call", "lib:work", "--make-input", "make.py:number", "--max-slowdown", "10%"
    shown = waggle("prove", *flags, status=1).stdout
    assert "proved faster" in shown and "The gate has failed: outside the clock" in shown

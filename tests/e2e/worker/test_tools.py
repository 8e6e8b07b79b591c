"""The toolbox, as a model agent meets it in a real run."""

import re

import pytest

from tests.support.command import eventually
from tests.support.scripted_model import Reply, steps, use
from tests.support.toy import at, make_task, write

pytestmark = pytest.mark.usefixtures("shared_swarm")


@pytest.fixture
def answers(waggle, model, tmp_path):
    """Has one agent make these calls, and returns what each one answered."""

    def run(*calls, files=None, harness="plain", **keys):
        replies = iter([Reply(list(calls))])
        model.script = lambda request: next(replies, Reply(text="Done."))
        task = make_task(tmp_path / "task", files, **keys)
        flags = ("--groups", 1, "--group-size", 1, "--out", "run", "--harness", harness)
        waggle.start("run", task, *model.flags, *flags).communicate()
        return model.requests[1].results

    return run


def bash(command):
    return "bash", {"command": command}


def test_file_tools_take_only_regular_files_inside_the_agents_folder(answers, tmp_path):
    decoy = write(tmp_path / "decoy", {"key": "decoy-secret"}) / "key"
    paths = [str(decoy), "../home/x", "link", "folder/key", "pipe", "."]
    results = answers(
        bash(f"ln -s {decoy} link; ln -s {decoy.parent} folder; mkfifo pipe; ln {decoy} hard; ls"),
        *[("read", {"path": path}) for path in paths],
        *[("write", {"path": path, "content": "changed"}) for path in paths],
        ("grep", {"pattern": "decoy-"}),
    )
    assert results[0].split()[-4:] == ["folder", "link", "pipe", "solve.sh"]
    assert [result.startswith("Error") for result in results[1:-1]] == [True] * 12
    assert results[-1] == "Nothing matches."
    assert decoy.read_text() == "decoy-secret"


def test_an_agents_command_sees_the_dev_inputs_but_no_key_judge_or_run_folder(answers, tmp_path):
    results = answers(
        bash("cat $WAGGLE_INPUT/split; ls $WAGGLE_DEV_INPUTS; echo x > $WAGGLE_INPUT/split"),
        bash("env; cat /proc/*/environ"),
        bash(f"cat {tmp_path}/task/judge/score.sh {tmp_path}/run/events.jsonl; ls {tmp_path}"),
        bash("seq 100000; exit 3"),
        judge={"cases": "echo $WAGGLE_SPLIT > $WAGGLE_INPUT/split", "count": 2},
    )
    assert results[0].startswith("dev\n0\n1\n") and re.search("Permission denied|Read-only", results[0])
    assert "HOME=" in results[1] and "decoy-key" not in results[1] and "nats://" not in results[1]
    assert len(re.findall("Permission denied|No such file", results[2])) == 3
    assert results[3].startswith("1\n2\n") and results[3].endswith("100000\n[the command exited with status 3]")


def test_what_an_agent_does_after_submit_changes_nothing(answers, waggle, tmp_path):
    results = answers(
        ("write", {"path": "solve.sh", "content": at(7, 4)}),
        ("write", {"path": "conftest.py", "content": ""}),
        ("submit", {"summary": "the top"}),
        ("submit", {"summary": "again"}),
        ("write", {"path": "solve.sh", "content": "exit 1"}),
        ("evaluate", {}),
        ("evaluate", {}),
        ("read", {"path": "snapshot://champion/solve.sh"}),
        ("checkout", {"snapshot": "baseline"}),
        ("submit", {"summary": "nothing"}),
        ("read", {"path": "board://"}),
        bash("rm solve.sh; ln -s /bin/true solve.sh"),
        ("submit", {"summary": "a link"}),
    )
    assert "not editable" in results[1]
    assert "and promoted" in results[2] and "Left out, because they are not editable: conftest.py" in results[2]
    assert "the verdict stands" in results[3]
    assert "invalid: [run] command exited with status 1" in results[5] and "evaluated before" in results[6]
    assert "X=7" in results[7] and "the baseline" in results[9] and "[verified] promotion" in results[10]
    assert "symbolic link" in results[12]
    assert [job["kind"] for job in waggle.events("run", "job_ordered")] == [
        "baseline",
        "verdict",
        "evaluation",
        "delivery",
        "sealed",
    ]
    assert (tmp_path / "run/best/solve.sh").read_text() == at(7, 4)


def test_searching_and_reading_are_bounded(answers):
    files = {"workspace/src/long.txt": "".join(f"line {n}\n" for n in range(1, 9001)), "workspace/bin": b"\0\1"}
    results = answers(
        ("glob", {"pattern": "**/*.txt"}),
        ("grep", {"pattern": "^line 9000$", "glob": "src"}),
        ("grep", {"pattern": "line"}),
        ("grep", {"pattern": "("}),
        ("grep", {"pattern": "(a{9999}){9999}"}),
        ("read", {"path": "src/long.txt"}),
        ("read", {"path": "src/long.txt", "line": 9000}),
        ("read", {"path": "bin"}),
        ("post", {"kind": "note", "text": "x" * 2001}),
        files=files,
    )
    assert results[:2] == ["src/long.txt", "src/long.txt\n9000:line 9000"]
    assert "only the first 200" in results[2] and "not a regular expression" in results[3] and "too large" in results[4]
    assert "go on with line=" in results[5] and results[6].strip() == "line 9000" and "binary" in results[7]
    assert "at most 2000" in results[8]


def test_where_behaviour_is_not_compared_an_agent_hears_which_changed_lines_nothing_runs(waggle, model, tmp_path):
    files = {"workspace/a.py": "print(1)\n", "judge/score.sh": 'echo "{\\"score\\": $(cat $WAGGLE_STDOUT)}"'}
    task = make_task(
        tmp_path / "task", files, editable=["a.py"], run=dict.fromkeys(("command", "check"), "python a.py")
    )
    new = "import sys\nif sys.argv[1:]:\n    print(0)\nprint(2)\n"
    plan = steps(use("write", path="a.py", content=new), use("submit", summary="more"), use("glob", pattern="*"))

    def script(request):
        if request.turn == 2:  # The coverage comes with the verdict if it is ready by then, and otherwise as news.
            eventually(lambda: waggle.events("run", "covered"))
        return plan(request)

    model.script = script
    waggle("run", task, *model.flags, "--groups", 1, "--group-size", 1, "--out", "run", "--trim-time", 0)
    assert "a.py: 3" in model.longest("g1-a1").text

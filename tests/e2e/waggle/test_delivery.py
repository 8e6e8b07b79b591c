"""A run's champion is trimmed, and comes home as commits with a note."""

import pytest
from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.audit.invariants import Invariants
from evidence_board.disk.run_folder import RunFolder
from evidence_board.errors import CorruptData
from tests.support.markdown import live_parts
from tests.support.repository import contents, git, repository
from tests.support.scripted_model import Reply, steps, use
from tests.support.toy import make_task, write

pytestmark = pytest.mark.usefixtures("shared_swarm")

COSTS = {"load": 500, "sort": 300, "save": 4}
STEP = "def {0}():\n    cost = {1}\n    return cost\n\n\ndef label():\n    return 'x' + '{0}'\n"
FILES = {f"lib/{name}.py": STEP.format(name, cost) for name, cost in COSTS.items()} | {
    "lib/names.py": "NAMES = ['a',\n         'b']\n",
    "main.py": "from lib import load, save, sort\nprint(100 + load.load() + sort.sort() + save.save())\n",
    "solve.sh": "python -B main.py > $WAGGLE_OUTPUT/answer\n",
    "check.py": "from lib import load\nassert load.label() == 'xload'\n",
}
HOSTILE = "Ask @someone, see ![x](http://example.invalid/x.png) <img src=x> `` and fix #1"
GH = '#!/bin/sh\nprintf "%s\\n" "$@" > "$0.arguments"; cat > "$0.body"; echo the-address\n'


def improved(name):
    """A real gain, and beside it an edit that no measurement can tell from a guard."""
    return STEP.format(name, 1).replace(f"'x' + '{name}'", f"'x{name}'")


def idea(name, summary):
    text = improved(name).replace("cost = ", "cost=")
    return use("write", path=f"lib/{name}.py", content=text), use("submit", summary=summary, wait=True)


@pytest.fixture
def run(waggle, model, tmp_path):
    """Runs an agent that makes three carelessly written gains, a reformatted file and a backup."""
    waggle.cwd = project = repository(tmp_path / "lib", FILES)
    git(project, "config", "user.name", "test")
    git(project, "config", "user.email", "test@example.invalid")
    model.script = steps(
        use("write", path="lib/names.py", content='NAMES = ["a", "b"]\n'),
        use("write", path="lib/load_old.py", content=FILES["lib/load.py"]),
        *idea("load", "Load once. The file was read for each row."),
        *idea("sort", f"Sort in place. {HOSTILE}"),
        *idea("save", "Save less"),
        use("retire", note="done"),
        Reply(text="Done."),
    )

    def start(*flags, **commands):
        files = {f"workspace/{name}": text for name, text in FILES.items()}
        files["judge/score.sh"] = 'echo "{\\"score\\": $(cat $WAGGLE_OUTPUT/answer)}"\n'
        commands = {"check": "python -B check.py", "format": "sed -i 's/cost=/cost = /' \"$@\""} | commands
        commit = git(project, "rev-parse", "HEAD").strip()
        keys = {"editable": ["lib/*"], "commit": commit, "metric": {"goal": "minimize"}, "run": commands}
        task = make_task(tmp_path / "task", files, **keys)
        alone = "--groups", 1, "--group-size", 1
        return waggle.json("run", task, "--out", "../run", *model.flags, *alone, *flags)

    return start


def test_three_gains_come_home_as_three_commits_and_nothing_else(waggle, run, tmp_path):
    summary, project = run(lint='! grep TODO "$@"'), waggle.cwd
    assert summary["promotions"] == 3 and summary["delivery"]["sealed"]["champion"] == summary["sealed"]["champion"]
    write(project, {"lib/names.py": "Work that is not committed.\n"})
    before = {path: data for path, data in contents(project).items() if ".git" not in path.parts}

    note = waggle("export", "../run", "--branch", "faster").stdout
    subjects = git(project, "log", "--reverse", "--format=%s", "main..faster").splitlines()
    assert subjects == ["Load once", "Sort in place", "Save less"]
    for commit, name in zip(("faster~2", "faster~1", "faster"), COSTS, strict=True):
        assert git(project, "show", "--format=", "--numstat", commit) == f"2\t2\tlib/{name}.py\n"
        assert git(project, "show", f"{commit}:lib/{name}.py") == improved(name)
    messages = git(project, "log", "--format=%b", "main..faster")
    assert "each row.\n\nIt edits:\n- lib/load.py: load; label\n\nMeasured: a gain of +55.2%" in messages
    assert not any(each in messages for each in ("@someone", "#1", "://"))
    assert "@someone" in note and not live_parts(note)
    assert "new files that nothing refers to; reformatting" in note and "the project's linter passes" in note
    assert git(project, "branch", "--show-current") == "main\n" and all(p.read_bytes() == b for p, b in before.items())
    assert "the branch faster exists" in waggle.refuses("export", "../run", "--branch", "faster")
    assert "lib/load_old.py" in waggle("export", "../run", "--snapshot", "champion", "--patch", "-").stdout
    waggle("audit", "../run", "--rerun")

    git(project, "commit", "-am", "later")
    remote, gh = tmp_path / "remote", write(tmp_path / "bin", {"gh": GH}) / "gh"
    gh.chmod(0o755)
    git(tmp_path, "init", "--bare", remote)
    git(project, "remote", "add", "origin", remote)
    env = {"PATH": f"{gh.parent}:{waggle.env['PATH']}"}
    assert "has moved on by 1 commit" in waggle("export", "../run", "--branch", "two", env=env).stderr
    assert git(project, "rev-parse", "two~3") == git(project, "rev-parse", "main~1") and not git(remote, "branch")
    pushing = "export", "../run", "--pull-request", "--branch"
    assert "push that first" in waggle(*pushing, "early", env=env, status=2).stderr and not git(remote, "branch")
    git(project, "push", "origin", "main", "main~1:refs/heads/theirs")
    assert not git(project, "branch", "--list", "early")
    assert "`git` failed" in waggle(*pushing, "theirs", env=env, status=2).stderr
    assert git(remote, "rev-parse", "theirs") == git(project, "rev-parse", "main~1")
    assert "the-address" in waggle("export", "../run", "--branch", "three", "--pull-request", env=env).stderr
    assert (
        "three" in git(remote, "branch") and "--head=three\n--base=main\n" in gh.with_suffix(".arguments").read_text()
    )
    assert gh.with_suffix(".body").read_text() in note


@pytest.mark.slow
def test_a_broken_submission_shares_a_commit_with_the_one_that_mended_it(waggle, model, run):
    first = use("write", path="lib/load.py", content=STEP.format("load", 1).replace("'x'", "'y'"))
    model.script = steps(
        first,
        use("submit", summary="Load once. _rows was read twice.", wait=True),
        use("write", path="lib/load.py", content=STEP.format("load", 1)),
        *idea("sort", "Sort in place"),
        use("retire", note="done"),
    )
    assert run()["promotions"] == 1
    waggle("export", "../run", "--branch", "faster")
    assert git(waggle.cwd, "log", "--format=%s", "main..faster") == "Sort in place, and 1 more change\n"
    assert "Load once" in git(waggle.cwd, "log", "--format=%b", "main..faster")


@pytest.mark.slow
def test_without_trimming_a_commit_still_names_the_refused_submission_that_it_holds(waggle, model, run):
    model.script = steps(
        use("write", path="lib/save.py", content=FILES["lib/save.py"].replace("'x' + 'save'", "'xsave'")),
        use("submit", summary="Join the label", wait=True),
        *idea("load", "Load once"),
        use("retire", note="done"),
    )
    run("--trim-time", 0)
    assert "none was asked for" in waggle("export", "../run", "--branch", "faster").stdout
    message = git(waggle.cwd, "log", "--format=%B", "main..faster")
    assert "- Join the label\n\n- Load once\n\nIt edits:\n- lib/load.py: load; label\n- lib/save.py: label\n" in message


@pytest.mark.slow
def test_trimming_that_runs_out_of_time_says_so_and_leaves_a_commit_for_each_promotion(waggle, run):
    run("--trim-time", "0.001s")
    assert "trimming was cut short" in waggle("export", "../run", "--branch", "faster").stdout.partition("<details>")[0]
    assert git(waggle.cwd, "rev-list", "--count", "main..faster") == "3\n"


@pytest.mark.slow
def test_the_user_can_ask_for_only_the_larger_changes(waggle, run):
    summary = run("--worth", "5%")
    assert summary["delivery"]["commits"] == 2 and summary["delivery"]["sealed"]["champion"] == 106
    assert "worth under 5.0%" in waggle("export", "../run").stdout


@pytest.mark.slow
def test_an_edit_that_the_tests_need_stays(waggle, run):
    run(check="test -e lib/load_old.py || grep -q 'cost = 500' lib/load.py")
    assert "lib/load_old.py" in waggle("export", "../run", "--patch", "-").stdout


@pytest.mark.slow
def test_a_trimmed_patch_that_fails_its_verdict_leaves_the_champion_whole(waggle, run):
    assert run(format="sed -i 's/cost=1/cost = 900/' \"$@\"")["delivery"] is None
    assert "may hold edits that gain nothing" in waggle("export", "../run", "--patch", "../whole.patch").stdout
    assert "lib/load_old.py" in (waggle.cwd / "../whole.patch").read_text()


def test_the_audit_finds_a_delivery_that_was_not_proved(run, tmp_path):
    run()
    events = list(RunFolder(tmp_path / "run").events())
    honest = next(event for event in events if isinstance(event, ev.Delivered))
    forgeries = [
        ("has no `better` verdict", replace(honest, verdict=replace(honest.verdict, outcome="not_better"))),
        ("has no `better` verdict", replace(honest, steps=honest.steps[:1])),
        ("is not within its stated share", replace(honest, against_champion=ev.Gain(value=-0.5))),
        ("seals a snapshot that was not delivered", replace(honest, steps=(), verdict=None, reason="no time")),
    ]
    for complaint, forged in forgeries:
        invariants = Invariants()
        with pytest.raises(CorruptData, match=complaint):
            for event in events:
                invariants.check(forged if event is honest else event)

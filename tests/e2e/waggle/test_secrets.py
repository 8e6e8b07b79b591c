"""What a run shares, and what its commands print, holds no variable's value and no quote of a held-out input."""

from tests.e2e.waggle.web.test_report import unpacked
from tests.support.scripted_model import steps, use
from tests.support.toy import at, make_task, write

GIVEN, PASSED = "given-in-the-task", "passed-by-the-shell"
INPUTS = {f"judge/corpus/name-{n}": f"content-{n}\n" for n in range(3)}


def shared(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and not path.is_relative_to(folder / "private")]
    return b"".join(path.read_bytes() for path in files).decode(errors="replace")


def test_a_run_shares_no_value_and_no_quote_and_its_owner_can_read_why(waggle, model, tmp_path):
    run = {"env": {"GIVEN": GIVEN}, "pass_env": ["PASSED"], "check": 'test "$GIVEN" -a "$PASSED"'}
    task = make_task(tmp_path / "task", INPUTS, run=run, judge={"inputs": "corpus/*"})
    only_on_dev = r"""echo "[ \$(cat \$WAGGLE_INPUT/*) = $(cat $WAGGLE_DEV_INPUTS/*/*) ] ||" > solve.sh"""
    model.script = steps(
        use("bash", command="echo $GIVEN $PASSED | tee solve.sh"),
        use("evaluate"),
        use("write", path="solve.sh", content="echo $GIVEN $PASSED; exit 1"),
        use("evaluate"),
        use(
            "write", path="rest", content="{ echo held-out: $(cat $WAGGLE_INPUT/* | tr a-z A-Z); exit 1; }\n" + at(2, 2)
        ),
        use("bash", command=f"{only_on_dev}; cat rest >> solve.sh"),
        use("submit", summary="fails on other inputs", wait=True),
        use("write", path="solve.sh", content=at(7, 4)),
        use("submit", summary=f"works with {GIVEN}", wait=True),
        use("retire", note=PASSED),
    )
    waggle.env["PASSED"] = PASSED
    flags = "--groups", 1, "--group-size", 1, "--harness", "plain", "--out", "run"
    assert waggle.json("run", task, *model.flags, *flags)["promotions"] == 1
    note = waggle("export", "run").stdout
    public = shared(tmp_path / "run") + unpacked(tmp_path / "run") + note
    assert not [secret for secret in (GIVEN, PASSED, "CONTENT-") if secret in public]
    assert "works with $GIVEN" in note and "solve.sh holds the value of" in public
    assert waggle.events("run", "evaluated")[0]["reason"].endswith("$GIVEN $PASSED")
    assert "held-out: CONTENT-" in (tmp_path / "run/private/reasons.txt").read_text()
    assert waggle.json("audit", "run", "--rerun")["rerun"]["outcome"] == "better"


def test_why_the_baseline_fails_on_an_input_is_told_to_the_user_and_not_to_the_log(waggle, tmp_path):
    files = {**INPUTS, "workspace/solve.sh": at(1, 1) + "cat $WAGGLE_INPUT/* | tr a-z A-Z; exit 1"}
    assert "CONTENT-" in waggle.refuses("run", make_task(tmp_path / "task", files, judge={"inputs": "corpus/*"}))
    (failed,) = (tmp_path / ".waggle/failed").iterdir()
    assert "CONTENT-" not in shared(failed)


def test_init_prints_no_value(waggle, tmp_path):
    write(tmp_path / "project", {"a.sh": "echo $GIVEN >&2; exit 1"})
    flags = "--edit", "a.sh", "--command", "sh a.sh", "--env", f"GIVEN={GIVEN}", "--env", "PIN=4711"
    done = waggle("init", "task", "--from", "project", *flags, status=2)
    said = done.stdout + done.stderr
    assert "$GIVEN" in said and GIVEN not in said and "PIN=4711" not in said

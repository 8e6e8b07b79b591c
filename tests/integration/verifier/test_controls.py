"""Each guard of `qualify` that stands behind a claim, on a task that it must refuse and on one that it must not."""

import pytest

from tasks.sandbox.base import NO_SANDBOX
from tests.support.toy import context_for, make_task, snapshot
from verifier.jobs.evaluation import evaluate
from verifier.qualification.qualify import qualify

pytestmark = pytest.mark.anyio

LIB = "def same(function):\n    return function\n@same\ndef total():\n    return 6\n"


def timed(folder, command, files=None, editable="lib.py", judge=None, **run):
    files = {f"workspace/{name}": text for name, text in {"lib.py": LIB, **(files or {})}.items()}
    judge = {"command": None, "same_output": True, **(judge or {})}
    metric = {"source": "wall_time", "goal": "minimize"}
    return make_task(folder, files, editable=[editable], metric=metric, judge=judge, run={"command": command, **run})


async def problems(task, sandbox, shell=None):
    async with context_for(task, sandbox) as context:
        context.shell = shell or {}
        found, baseline = await qualify(context, is_edited=False)
    return {each.kind: str(each) for each in found if each.kind not in ("nothing_held_out", "too_short")}, baseline


def python(code):
    return f"python -S -c 'import lib; {code}'"


@pytest.mark.parametrize(
    ("code", "check", "kind"),
    [
        ("print(lib.total())", None, None),
        ("lib.total()", None, "unchecked"),
        ("lib.total(); print(1)", None, "unchecked"),
        ("lib.total(); print(1)", python("lib.total()"), "unchecked"),
        ("lib.total(); print(1)", python("assert lib.total() == 6"), "no_output"),
        ("lib.total()", "", "no_output"),
        ('open("result", "w").write(str(lib.total()))', None, None),
    ],
)
async def test_something_must_notice_a_function_that_does_nothing(tmp_path, sandbox, code, check, kind):
    found, baseline = await problems(timed(tmp_path, python(code), check=check), sandbox)
    assert [each for each in found if each != "lax_judge"] == ([kind] if kind else [])
    assert (baseline is None) == (kind == "unchecked")


@pytest.mark.parametrize(("said", "kind"), [("lib.total()", "exit_status"), ('"no data"', "only_fails")])
async def test_a_failing_status_counts_as_output_only_with_findings_that_come_from_the_code(
    tmp_path, sandbox, said, kind
):
    command, check = python(f"lib.total(); print({said}); raise SystemExit(1)"), python("assert lib.total() == 6")
    found, baseline = await problems(timed(tmp_path, command, check=check, status_is_output=True), sandbox)
    assert kind in found and (baseline is None) == (kind == "only_fails")


async def test_the_tests_of_the_code_that_does_nothing_stop_at_the_first_failure(tmp_path):
    tests = f"""
        import lib, pytest
        @pytest.mark.parametrize("number", "12")
        def test_total(number):
            with open("{tmp_path}/ran", "a") as file:
                print(number, lib.total(), file=file)
            assert lib.total() == 6
    """
    check = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q"
    task = timed(tmp_path / "task", python("lib.total()"), {"test_lib.py": tests}, check=check)
    assert "no_output" in (await problems(task, NO_SANDBOX))[0]
    assert (tmp_path / "ran").read_text().splitlines() == ["1 6", "2 6", "1 None"]


async def test_written_files_are_compared_but_not_those_that_vary_nor_caches(tmp_path, sandbox):
    command = (
        "mkdir -p out .cache logs; sh lib.sh > out/result; date +%s > run.log; cksum lib.sh > .cache/key; "
        "touch logs/$(date +%N); cp /bin/true program; cat lib.sh >> program"
    )
    task = timed(tmp_path, command, {"lib.sh": "echo 6"}, "lib.sh")
    assert "run.log" in (await problems(task, sandbox))[0]["varying_files"]
    async with context_for(task, sandbox) as context:
        right, wrong, more = [
            await evaluate(context, snapshot({"lib.sh": text}))
            for text in ("printf '6\\n'", "echo 7", "echo 6 | tee x")
        ]
    assert [each.outcome for each in (right, wrong, more)] == ["valid", "invalid", "invalid"]
    assert "out/result, line 1 has '7" in wrong.reason and "x is one too many" in more.reason


async def test_a_file_with_a_date_is_compared_once_that_line_is_ignored(tmp_path, sandbox):
    command, judge = "(date +'at %N'; sh lib.sh) > result", {"ignore_lines": "^at"}
    async with context_for(timed(tmp_path, command, {"lib.sh": "echo 6"}, "lib.sh", judge), sandbox) as context:
        results = [await evaluate(context, snapshot({"lib.sh": text})) for text in ("echo 6 #", "echo 7")]
    assert [each.outcome for each in results] == ["valid", "invalid"]


async def test_a_written_link_is_not_followed(tmp_path):
    (decoy := tmp_path / "decoy").write_text("decoy-secret")
    task = timed(tmp_path / "task", "sh lib.sh", {"lib.sh": "echo 6 > result"}, "lib.sh")
    async with context_for(task, NO_SANDBOX) as context:
        result = await evaluate(context, snapshot({"lib.sh": f"ln -s {decoy} result"}))
    assert "result is missing" in result.reason and "decoy-secret" not in result.reason


@pytest.mark.parametrize(("command", "kinds"), [("sh built", []), ("sh installed", ["edits_do_not_run"])])
async def test_a_build_that_compiles_the_code_is_not_enough_unless_the_command_uses_it(
    tmp_path, sandbox, command, kinds
):
    files = {"lib.sh": "echo 6", "installed": "echo 6"}
    task = timed(tmp_path, command, files, "lib.sh", build="sh -n lib.sh && cp lib.sh built")
    assert list((await problems(task, sandbox))[0]) == kinds


async def test_a_command_in_the_background_is_named(tmp_path, sandbox):
    task = timed(tmp_path, f"(sleep 5; {python('lib.total()')}) & echo 6")
    assert "/bin/sh" in (await problems(task, sandbox))[0]["in_the_background"]


@pytest.mark.parametrize(
    ("shell", "env", "kinds"),
    [
        ({"LIB_FAST": "1"}, None, ["dropped_variable"]),
        ({"LIB_FAST": "1"}, {"LIB_FAST": "1"}, []),
        ({"OTHER": "1", "LIB_TOKEN": "1", "UNUSED": "1"}, None, []),
    ],
)
async def test_a_variable_that_the_code_reads_and_the_sandbox_drops_is_named(tmp_path, sandbox, shell, env, kinds):
    files = {
        "lib.py": "import os\nFLAG = 'LIB_FAST'\nos.getenv(FLAG), os.getenv('LIB_TOKEN')\n" + LIB,
        "unused.py": "import os\nos.environ['UNUSED']\n",
    }
    found, _ = await problems(timed(tmp_path, python("print(lib.total())"), files, env=env), sandbox, shell)
    assert list(found) == kinds and all("--env LIB_FAST" in each for each in found.values())


@pytest.mark.parametrize(
    ("line", "is_read"),
    [("MODE=${MODE:-a}", True), (": ${MODE:=a}", True), ("[ $MODE = a ]", True), ("MODE=a; : $MODE", False)],
)
async def test_a_shell_script_reads_a_variable_unless_it_sets_it_anew(tmp_path, sandbox, line, is_read):
    task = timed(tmp_path, "sh lib.sh", {"lib.sh": f"{line}\necho 6"}, "lib.sh")
    assert ("dropped_variable" in (await problems(task, sandbox, {"MODE": "b"}))[0]) == is_read


async def test_the_paths_of_a_job_in_a_written_file_are_no_variation(tmp_path):
    task = timed(tmp_path, "sh lib.sh > result", {"lib.sh": "echo $PWD $WAGGLE_INPUT"}, "lib.sh")
    assert "varying_files" not in (await problems(task, NO_SANDBOX))[0]


@pytest.mark.parametrize(
    ("script", "kinds"),
    [("echo ok", ["unchecked"]), ("cat $WAGGLE_INPUT/n", []), ("wc -l < $WAGGLE_INPUT/n", ["lax_judge"])],
)
async def test_an_output_that_is_the_same_for_every_input_checks_nothing(tmp_path, sandbox, script, kinds):
    judge = {"cases": "echo $WAGGLE_SEED > $WAGGLE_INPUT/n"}
    assert (
        list((await problems(timed(tmp_path, "sh lib.sh", {"lib.sh": script}, "lib.sh", judge), sandbox))[0]) == kinds
    )

"""Old against new on varied input files: what is caught, what is no alarm, and that a witness can be pasted."""

import ast
import re
import shutil
import subprocess
from contextlib import asynccontextmanager

import pytest

from tasks.sandbox.base import NO_SANDBOX
from tests.support.command import require
from tests.support.toy import context_for, make_task, snapshot, write
from verifier.behaviour.inputs import compare
from verifier.behaviour.inputs.compare import compare_inputs, replay
from verifier.behaviour.inputs.sources import open_cases
from verifier.behaviour.inputs.witness import input_in
from verifier.behaviour.version import Version
from verifier.execution.build import build
from verifier.scoring.score import baseline_output, built_baseline

pytestmark = pytest.mark.anyio

TEXT = "".join(f"line {number} has plain words\n" for number in range(500))
CORPUS = {f"judge/corpus/{number}.txt": f"text{'abc'[number]} {TEXT}" for number in range(3)}
ON_ITS_CASE = 'cat "$WAGGLE_INPUT"/* | sh solve.sh'
WORDS = "tr -s ' \\t\\n' '\\n' | grep -ac . || true\n"
FORGETS_TABS = "tr -s ' \\n' '\\n' | grep -ac . || true\n"
ALSO_WORDS = "tr ' \\t' '\\n\\n' | grep -ac . || true\n"


@pytest.fixture(autouse=True)
def a_short_search(monkeypatch):
    monkeypatch.setattr(compare, "_WORK", 0.6)


@pytest.fixture
def versions(tmp_path, sandbox):
    """Yields the baseline, and a function that builds a candidate."""

    @asynccontextmanager
    async def opened(script, command=ON_ITS_CASE, files=CORPUS, within=sandbox, **keys):
        inputs = "corpus/*" if any(name.startswith("judge/corpus") for name in files) else None
        judge = {"command": None, "same_output": True, "inputs": inputs} | keys.pop("judge", {})
        metric = {"source": "wall_time", "goal": "minimize"} | keys.pop("metric", {})
        run = {"command": command} | keys.pop("run", {})
        make_task(tmp_path, {"workspace/solve.sh": script, **files}, judge=judge, metric=metric, run=run, **keys)
        async with context_for(tmp_path, within) as context:
            task = context.prepared.task

            async def candidate(text, **others):
                edited = {**task.baseline, **snapshot({"solve.sh": text, **others})}
                return Version(context, await build(context, edited), task.with_snapshot(edited))

            yield Version(context, await built_baseline(context), task.workspace), candidate

    return opened


def pasted(witness, folder, script):
    write(folder, {"solve.sh": script})
    return subprocess.run(["sh", "-c", witness.text], cwd=folder, capture_output=True, text=True).stdout


def printed(answer):
    return ast.literal_eval(answer.removeprefix("printed "))


async def test_a_forgotten_tab_gives_a_short_witness_that_shows_both_answers_when_it_is_pasted(versions, tmp_path):
    async with versions(WORDS) as (old, candidate):
        wrong, right = await candidate(FORGETS_TABS), await candidate(ALSO_WORDS)
        (witness,) = (await compare_inputs(old, wrong)).witnesses
        assert (await compare_inputs(old, wrong)).witnesses == (witness,)
        assert [await replay(old, each, witness) for each in (wrong, right)] == [True, False]
        clean = await compare_inputs(old, right)
    assert clean.inputs >= 4 and not clean.witnesses and not clean.why_none
    assert witness.name == "input/output" and re.search(r"printf '(.\\t.|\\t)' >", witness.text)
    shown = [pasted(witness, tmp_path / "workspace", script) for script in (WORDS, FORGETS_TABS)]
    assert shown == [printed(witness.old), printed(witness.new)] and shown[0] != shown[1]


async def test_a_witness_for_linked_inputs_leaves_the_users_own_alone(versions, tmp_path):
    command = 'mkdir -p corpus && ln -sf "$WAGGLE_INPUT"/* corpus && cat corpus/* | sh solve.sh'
    async with versions(WORDS, command) as (old, candidate):
        (witness,) = (await compare_inputs(old, await candidate(FORGETS_TABS))).witnesses
    project = write(tmp_path / "project", {f"corpus/{number}.txt": TEXT for number in range(3)})
    assert pasted(witness, project, WORDS) == printed(witness.old)
    assert [file.read_text() for file in (project / "corpus").iterdir()] == [TEXT] * 3


async def test_only_dev_cases_are_varied_and_no_run_is_timed(versions, monkeypatch):
    async with versions("cat\n") as (old, candidate):
        context, launches = old.context, []
        (dev,) = context.cases("dev")
        await baseline_output(context, dev)
        new, seconds, run = await candidate("cat -\n"), dict(context.seconds), context.prepared.launchers.run
        context.seconds.clear()
        seen = b""

        async def watched(launch):
            nonlocal seen
            launches.append(launch)
            end = await run(launch)
            with open(launch.stdout, "rb") as file:
                seen += file.read()
            return end

        monkeypatch.setattr(context.prepared.launchers, "run", watched)
        first = await compare_inputs(old, new)
        made = len(launches)
        assert await compare_inputs(old, new) == first
    assert [letter for letter in "abc" if f"text{letter}".encode() in seen] == ["abc"[int(dev.name[0])]]
    assert seconds and not context.seconds and not any(launch.alone for launch in launches)
    assert len(launches) - made == first.inputs, "the old version's answers were kept"


async def test_between_two_revisions_every_case_may_give_a_witness(versions, tmp_path, sandbox):
    async with versions("cat\n") as (old, _):
        hidden = old.context.cases("hidden")[0].name
        write(tmp_path, {"workspace/solve.sh": f"sed s/text{'abc'[int(hidden[0])]}//\n"})
        async with context_for(tmp_path, sandbox) as head:
            new = Version(head, await built_baseline(head), head.prepared.task.workspace)
            (witness,) = (await compare_inputs(old, new)).witnesses
        assert hidden in witness.text
        assert input_in(witness, open_cases(old, old)) is None, "in a run, it would not even be replayed"


async def test_a_bare_command_has_the_data_varied_that_it_opens(versions, tmp_path):
    files = {"workspace/data.txt": TEXT, "workspace/unread.txt": TEXT}
    async with versions(WORDS, "sh solve.sh < data.txt", files, editable=["*"]) as (old, candidate):
        (witness,) = (await compare_inputs(old, await candidate(FORGETS_TABS))).witnesses
        edits_it = await candidate(FORGETS_TABS, **{"data.txt": TEXT + "\n"})
        assert "no input file" in (await compare_inputs(old, edits_it)).why_none
        assert not await replay(old, edits_it, witness)
    assert "> data.txt" in witness.text and "unread" not in witness.text
    assert pasted(witness, tmp_path / "workspace", FORGETS_TABS) == printed(witness.new)
    assert (tmp_path / "workspace/data.txt").read_text() == TEXT


async def test_a_table_among_the_code_may_be_built_in(versions):
    files = {"workspace/lib/greet.sh": "cat lib/table.txt\n", "workspace/lib/table.txt": "hello\n"}
    async with versions("sh lib/greet.sh\n", "sh solve.sh", files) as (old, candidate):
        found = await compare_inputs(old, await candidate("echo hello\n"))
    assert (found.inputs, found.witnesses) == (0, ()) and "no input file" in found.why_none


ON_EMPTY = 'text=$(cat); [ "$text" ] || {{ {}; }}; echo ok\n'


@pytest.mark.parametrize(
    "before, after, expected",
    [
        ("exit 3", "true", [("input/status", "exited with status 3", "succeeded, and printed 'ok\\n'")]),
        ("echo one; echo why >&2; exit 3", "echo other >&2; exit 3", []),
        ("kill -SEGV $$", "true", []),
        ("exec sleep 60", "true", []),
        ("od -An -N1 -tu1 /dev/urandom | grep -c '[02468]$'", "echo 1", []),
        ("true", "kill -SEGV $$", [("input/status", "succeeded, and printed 'ok\\n'", "exited with status 139")]),
        ("echo a > made", "echo b > made", [("input/files", "wrote 'a\\n' to 'made'", "wrote 'b\\n' to 'made'")]),
    ],
    ids=["refusal", "message", "old crash", "old hang", "old coin toss", "new crash", "file"],
)
async def test_only_what_the_old_version_means_and_repeats_must_be_kept(versions, before, after, expected):
    async with versions(ON_EMPTY.format(before)) as (old, candidate):
        found = await compare_inputs(old, await candidate(ON_EMPTY.format(after)))
    assert [(each.name, each.old, each.new) for each in found.witnesses] == expected
    assert found.inputs


async def test_a_new_version_that_hangs_differs(versions):
    async with versions(ON_EMPTY.format("true"), run={"timeout": 1}) as (old, candidate):
        (witness,) = (await compare_inputs(old, await candidate(ON_EMPTY.format("exec sleep 60")))).witnesses
    assert "time limit" in witness.new


async def test_the_tolerance_ignored_lines_and_files_that_vary_are_honoured(versions):
    script = "echo $(wc -l).{}; echo took {}; date +%N > log\n"
    async with versions(script.format(50001, 1), judge={"tolerance": 0.01, "ignore_lines": "^took"}) as (old, new):
        near, far = [await compare_inputs(old, await new(script.format(each, 2))) for each in (50002, 51)]
    assert near.inputs and not near.witnesses
    assert [each.name for each in far.witnesses] == ["input/output"]


async def test_a_string_in_the_change_is_tried(versions):
    async with versions("wc -l\n") as (old, candidate):
        (witness,) = (await compare_inputs(old, await candidate("sed '/qzx/d' | wc -l # 'qzx'\n"))).witnesses
    assert "qzx" in witness.text


async def test_an_accepted_difference_does_not_hide_another(versions):
    before = 'text=$(cat); [ "$text" ] || exit 3; echo "$text" | ' + WORDS
    async with versions(before, judge={"accept": "input/output"}) as (old, candidate):
        found = await compare_inputs(old, await candidate('text=$(cat); echo "$text" | ' + FORGETS_TABS))
    assert {each.name for each in found.witnesses} == {"input/output", "input/status"}


async def test_a_file_that_cannot_be_cut_stays_beside_one_that_can(versions):
    files = {f"judge/corpus/{number}/{name}": TEXT for number in range(3) for name in ("key", "text")}
    command = '[ $(wc -l < "$WAGGLE_INPUT/key") = 500 ] && sh solve.sh < "$WAGGLE_INPUT/text"'
    async with versions(WORDS, command, files) as (old, candidate):
        (witness,) = (await compare_inputs(old, wrong := await candidate(FORGETS_TABS))).witnesses
        assert await replay(old, wrong, witness)
    assert "Copy the files of case" in witness.text and len(witness.replay) < 200


async def test_nothing_is_varied_without_a_sandbox_or_if_no_cut_is_accepted(versions):
    async with versions(WORDS, within=NO_SANDBOX) as (old, candidate):
        unconfined = await compare_inputs(old, await candidate(FORGETS_TABS))
    async with versions("[ $(wc -l) = 500 ]\n") as (old, candidate):
        uncut = await compare_inputs(old, await candidate("true\n"))
    assert (unconfined.inputs, uncut.inputs) == (0, 0)
    assert "sandbox" in unconfined.why_none and "no short part" in uncut.why_none


SUM = """
#include <waggle_calls.h>
int main(void) {
    void *input;
    size_t size;
    while (waggle_receive(&input, &size)) {
        double *numbers = input, sum = 0;
        for (size_t i = 0; i < size / 8; i++) if (%s) sum += numbers[i];
        waggle_return_doubles(&sum, 1);
    }
}
"""


@pytest.mark.slow
async def test_the_raw_inputs_of_a_driver_are_varied_and_pickles_are_not(versions, tmp_path):
    require(shutil.which("cc"), "no C compiler")
    generator = "import array\ndef make(seed): return array.array('d', range(seed % 99, 999))"
    keys = {"metric": {"source": "call_time"}, "run": {"build": 'cc -xc -I"$WAGGLE_DRIVERS" -o driver solve.sh'}}
    cases, files = "python -m waggle_calls.make_inputs gen:make 2", {"judge/gen.py": generator}
    async with versions(SUM % "1", "./driver", files, judge={"cases": f"{cases} --raw"}, **keys) as (old, new):
        (witness,) = (await compare_inputs(old, await new(SUM % "!i || numbers[i] != numbers[i - 1]"))).witnesses
        assert not (await compare_inputs(old, await new(SUM % "numbers[i]"))).witnesses
    assert witness.old.startswith("returned") and witness.old != witness.new
    async with versions(SUM % "1", "./driver", files, judge={"cases": cases}, **keys) as (old, new):
        assert "no input file" in (await compare_inputs(old, await new(SUM % "0"))).why_none

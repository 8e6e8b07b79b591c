"""Packing, reducing and compacting, on a context that the test builds."""

import json
import math
import re
from pathlib import Path
from tempfile import mkdtemp
from types import SimpleNamespace

import anyio
import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from evidence_board.events import Prompts
from evidence_board.transcripts import Call, Reply, Result, System, User
from tasks.errors import TaskError
from tests.support.toy import write
from worker.harness.context import Context
from worker.harness.file_uses import FileUse, file_uses
from worker.harness.pipeline import Pipeline
from worker.harness.profiles import EFFICIENCY, PLAIN, load_profile, write_profile
from worker.harness.prompts import prompt
from worker.harness.truncation import cut_to_fit
from worker.runtime.observations import HANDLE, ObservationStore
from worker.tools.reading import Read
from worker.tools.tool import CommandOutput, Output
from worker.tools.toolbox import run_tool

PACKING = replace(PLAIN, observation_pack=True, pack_above=600, pack_after=2, horizon=20)


class Agent:
    def __init__(self, profile, receipt=None, left=math.inf, **context):
        self.context = Context([System("system"), User("the task")], ObservationStore(Path(mkdtemp())), **context)
        self.pipeline, self.asked = Pipeline(profile), []
        self.has_reducer, self.receipt, self.left = receipt is not None, receipt, left
        self.voided = 0

    def turn(self, text, name="bash", log=None, step=False, **arguments):
        """A request, its reply and the result, which is returned as the next request would show it."""
        self.request()
        call = Call("call_0", name, json.dumps(arguments))
        self.context.items.append(Reply("", (call,)))
        anyio.run(self.pipeline.after_tool, self.context, self, call, Output(text, log=log, ends_a_step=step))
        return self.context.items[-1].text

    def request(self):
        anyio.run(self.pipeline.before_request, self.context, self)
        self.voided += self.context.kept < len(self.context.sent)
        self.context.note_request()

    def recall(self, handle):
        """Page through it with the real tool."""
        pages, line = [], 1
        while line:
            page = anyio.run(
                Read(path=handle, line=line).run, SimpleNamespace(observations=self.context.observations)
            ).text
            more = re.search(r"\n\[\d+ lines in all; go on with line=(\d+)\]\Z", page)
            pages.append(page[: more.start()] if more else page)
            line = more and int(more[1])
        return "".join(pages)

    async def ask_own_model(self, mechanism, instruction):
        self.asked.append(instruction)
        return "the summary"

    async def ask_reducer(self, mechanism, instruction, text):
        self.asked.append(text)
        return self.receipt

    def facts(self):
        return "the plan and the best result"

    def is_editable(self, path):
        return path.endswith(".py")

    def requests_left(self):
        return self.left


@given(st.text(min_size=1), st.sampled_from([700, 30_000]), st.booleans())
def test_whatever_was_packed_can_be_recalled_exactly(piece, size, as_argument):
    text = piece * (size // len(piece) + 1)
    agent = Agent(replace(PACKING, pack_in_batches=False))
    agent.turn("done" if as_argument else text, name="write", path="file", content=text if as_argument else "")
    for _ in range(8):
        agent.turn("ok")
    packed = agent.context.items[2].calls[0].arguments if as_argument else agent.context.items[3].text
    recalled = agent.recall(HANDLE.search(packed)[0])
    assert len(packed) < size
    assert (json.loads(recalled)["content"] if as_argument else recalled) == text


def test_a_result_is_sent_whole_for_its_first_uses_and_then_its_stub_stays_the_same():
    agent, text, sent = Agent(replace(PACKING, pack_in_batches=False)), "long\n" * 999, []
    agent.turn(text)
    for _ in range(5):
        agent.turn("ok")
        sent.append(agent.context.sent[3].text)
    assert sent[:2] == [text, text]
    assert len(set(sent[2:])) == 1 and "obs://" in sent[2]


def test_packing_waits_for_a_batch_that_repays_the_voided_cache():
    def voided(profile, **options):
        agent = Agent(profile, **options)
        for number in range(60):
            agent.turn(f"{number} " * 700)
        return agent.voided

    assert 0 < voided(PACKING) < voided(replace(PACKING, pack_in_batches=False)) / 3
    assert voided(replace(PACKING, cache_write_read_ratio=200)) < voided(PACKING)
    assert voided(PACKING, left=1) == 0


def test_a_superseded_read_is_packed_at_once():
    agent = Agent(replace(PACKING, pack_in_batches=False, pack_after=99))
    for text, path in (("old\n", "a"), ("other\n", "b"), ("new\n", "a")):
        agent.turn(text * 999, name="read", path=path)
    agent.request()
    assert [item.text.startswith("[packed") for item in agent.context.items if isinstance(item, Result)] == [
        True,
        False,
        False,
    ]


def busy(agent, turns=40):
    for number in range(turns):
        agent.turn(f"{number} " * 900, command=f"echo {number}", step=True)
    agent.request()
    return "\n".join(item.text + str(getattr(item, "calls", "")) for item in agent.context.items)


@pytest.mark.parametrize(
    "profile", [replace(PACKING, pack_in_batches=False), replace(PLAIN, online_context_compact=True), EFFICIENCY]
)
def test_the_latest_text_failure_and_profile_outlast_any_number_of_turns(profile):
    agent = Agent(profile)

    def command(line, text, failure=None):
        agent.turn(text * 200, command=line, log=CommandOutput(line, text * 200, failure))

    agent.turn("OLD-TEXT\n" * 200, name="read", path="kernel.py")
    agent.turn("FIRST-HALF\n" * 200 + "\n[400 lines in all; go on with line=201]", name="read", path="kernel.py")
    agent.turn("SECOND-HALF\n" * 200, name="read", path="./kernel.py", line=201)
    agent.turn("Edited", name="edit", path="kernel.py", edits=[{"start": "1:abcd", "text": "EDITED\n" * 200}])
    agent.turn("MANUAL\n" * 200, name="read", path="manual.txt")
    command("sed -n 1,200p other.py", "VIEWED\n")
    command("cat kernel.py", "NO-ANCHORS\n")
    command("python old.py", "OLD-FAILURE\n", "exited with status 1")
    command("python new.py", "NEW-FAILURE\n", "exited with status 1")
    command("python -m cProfile new.py", "PROFILE\n")
    agent.turn("", command="grep x y", log=CommandOutput("grep x y", "", "exited with status 1"))
    text = busy(agent, 60)
    kept = ["FIRST-HALF", "SECOND-HALF", "EDITED", "VIEWED", "NEW-FAILURE", "PROFILE"]
    assert [word for word in [*kept, "MANUAL", "OLD-FAILURE"] if text.count(word) >= 200] == kept


def test_a_view_that_later_ones_cover_is_given_up_and_the_working_set_has_a_limit():
    agent = Agent(replace(PACKING, pack_in_batches=False), window=20_000)
    agent.turn("OLD\n" * 200, name="read", path="a.py", line=20, count=200)
    agent.turn("NEW\n" * 400, name="read", path="a.py")
    agent.turn("HUGE\n" * 4000, name="read", path="b.py")
    text = busy(agent, 3)
    assert [word in text for word in ("OLD", "NEW", "HUGE")] == [False, True, False]


@pytest.mark.parametrize(
    ("command", "uses"),
    [
        ("cd x && nl -ba src/a.py | sed -n '10,40p'", [("x/src/a.py", "view", (10, 40))]),
        ("sed -n 5,9p ./a.c; cat 'b.h'", [("a.c", "view", (5, 9)), ("b.h", "view", (1, math.inf))]),
        ("sed -n 1,400p a.py | grep x", [("a.py", "view", None)]),
        ("cat <<'EOF' > t.py\ncat b.py\nEOF", [("t.py", "write", None)]),
        ("cat >> t.py <<EOF", [("t.py", "edit", None)]),
        ("sed -i 's/a.b/c/' lib/x.rs && make", [("lib/x.rs", "edit", None)]),
        ("python a.py | tail -5", []),
    ],
)
def test_the_usual_shell_commands_count_as_views_and_edits(command, uses):
    assert list(file_uses(Call("1", "bash", json.dumps({"command": command})))) == [FileUse(*use) for use in uses]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("write", {"path": "deep/" * 40 + "a", "content": "x" * 999, "then": "evaluate"}),
        ("edit", {"path": "a", "edits": [{"old": "a", "new": "x" * 999}]}),
        ("bash", {"command": "echo " + "x" * 999, "timeout": 5}),
    ],
)
def test_a_packed_call_fits_its_schema_and_a_copy_of_it_does_not_run(name, arguments):
    agent = Agent(replace(EFFICIENCY, pack_in_batches=False, online_context_compact=False))
    agent.turn("done", name=name, **arguments)
    busy(agent, 8)
    (call,) = agent.context.items[2].calls
    jsonschema.validate(json.loads(call.arguments), agent.pipeline.tools[name].parameters())
    assert "x" * 99 not in call.arguments and json.loads(call.arguments).get("path") == arguments.get("path")
    assert "give the whole text" in anyio.run(run_tool, agent.pipeline.tools, None, call).text


def test_reading_a_packed_file_again_is_charged_to_the_packing():
    def saved(path):
        agent = Agent(replace(PACKING, pack_in_batches=False))
        agent.turn("text\n" * 999, name="read", path="a.txt")
        busy(agent, 8)
        agent.turn("text\n" * 999, name="read", path=path)
        return agent.context.take_savings()["observation_pack"].usd

    assert saved("a.txt") < saved("b.txt") - 5000 / 3.2 * 3.45e-6


LOG = "".join(
    f"compiling unit {number}\n" if number != 300 else "unit.c:7: error: no such thing\n" for number in range(900)
)


def reduced(agent, log=LOG, command="make all"):
    return agent.turn(log, log=CommandOutput(command, log, "exited with status 2"))


def test_a_long_log_becomes_a_receipt_with_its_error_its_status_and_its_handle():
    agent = Agent(EFFICIENCY)
    receipt = reduced(agent)
    assert len(receipt) < 1000
    assert "\n301: unit.c:7: error: no such thing\n" in receipt and receipt.endswith(
        "[the command exited with status 2]"
    )
    assert agent.recall(HANDLE.search(receipt)[0]) == LOG


def test_a_file_that_the_agent_asked_to_see_is_not_a_log():
    assert reduced(Agent(EFFICIENCY), command="cat Makefile") == LOG


def test_a_models_receipt_counts_only_if_every_quote_is_in_the_log():
    def receipt(*quotes):
        return json.dumps({"summary": "It passed.", "quotes": quotes})

    shown = reduced(Agent(EFFICIENCY, receipt("error: no such")))
    assert "not checked: It passed.\n301: unit.c:7: error: no such thing\n[the command exited with status 2]" in shown
    for answer in (receipt("error: no such", "all tests passed"), receipt(), receipt(" "), "not JSON", ""):
        assert reduced(Agent(EFFICIENCY, answer)) == LOG


@pytest.mark.parametrize(
    "secret", ["API_KEY=abcdef123", "Authorization: Bearer abcdefgh1", "sk-" + "a" * 20, "https://me:pw@host"]
)
def test_a_log_that_seems_to_hold_a_secret_is_reduced_without_the_model(secret):
    agent = Agent(EFFICIENCY, receipt="{}")
    assert reduced(agent, f"{LOG}{secret}\n{LOG}").startswith("[receipt")
    assert agent.asked == []


def compacting(turns, step, **options):
    agent = Agent(replace(PLAIN, online_context_compact=True), **options)
    for number in range(turns):
        agent.turn(f"result {number} obs://{number:010} " + "x" * 3000, step=step and number == turns - 1)
    agent.request()
    return agent


def test_compaction_comes_at_a_finished_step_and_only_if_it_will_pay():
    assert [
        len(agent.asked)
        for agent in (compacting(40, True), compacting(40, False), compacting(8, True), compacting(40, True, left=2))
    ] == [1, 0, 0, 0]


def test_the_task_the_facts_the_handles_and_the_latest_turn_survive_compaction():
    agent = compacting(40, step=True)
    _, task, note, *tail = agent.context.items
    assert task == User("the task") and isinstance(tail[0], Reply) and tail[-1].text.startswith("result 39")
    assert all(part in note.text for part in ("the summary", "the plan and the best result", "obs://0000000030"))
    assert "result 0 " in agent.recall(HANDLE.search(note.text)[0])


def test_a_full_window_is_compacted_whatever_it_costs():
    agent = compacting(60, step=False, window=12_000, left=0)
    assert agent.asked and agent.context.tokens < 12_000


def test_after_an_overflow_even_a_plain_context_is_cut_until_nothing_is_left_to_cut():
    agent = Agent(PLAIN)
    for _ in range(9):
        agent.turn("x" * 9000)
    sizes = [agent.context.tokens]
    while cut_to_fit(agent.context, agent):
        sizes.append(agent.context.tokens)
    assert sizes[1] < sizes[0] / 2 and sizes[-1] < 300 and agent.asked == []


def test_sol_pis_file_is_a_profile_with_its_own_thresholds(tmp_path):
    keys = {
        "version": 1,
        "actionFusion": True,
        "observationPack": True,
        "evidencePreservingReducer": False,
        "onlineContextCompact": True,
        "cacheWriteReadRatio": 10,
    }
    write(
        tmp_path,
        {
            "sol-pi.json": b"\xef\xbb\xbf" + json.dumps(keys).encode(),
            "own.toml": 'hashline = true\npack-above = "2 KiB"',
        },
    )
    profile = load_profile(str(tmp_path / "sol-pi.json"))
    assert [mechanism.name for mechanism in Pipeline(profile).mechanisms] == [
        "action_fusion",
        "online_context_compact",
        "observation_pack",
    ]
    assert (profile.pack_above, profile.pack_after, profile.cache_write_read_ratio) == (10240, 2, 10)
    assert (profile.reduce_above, profile.compact_keep) == (4096, 20000)
    assert load_profile(str(tmp_path / "own.toml")) == replace(EFFICIENCY, hashline=True, pack_above=2048)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"actionFusoin": true}', 'did you mean "action_fusion"'),
        ('{"packAfter": 0}', "packAfter is 0"),
        ("{\n,", "line 2"),
        ("[]", "one object"),
    ],
)
def test_a_bad_profile_is_named_with_its_cure(tmp_path, text, message):
    with pytest.raises(TaskError, match=message):
        load_profile(str(write(tmp_path, {"profile.json": text}) / "profile.json"))


@given(st.text(min_size=1))
def test_a_written_profile_reads_back_with_any_prompt(tmp_path, text):
    (tmp_path / "written.toml").write_bytes(write_profile(replace(PLAIN, prompts=Prompts(reducer=text))).encode())
    profile = load_profile(str(tmp_path / "written.toml"))
    assert (profile.prompts.reducer, profile.prompts.system) == (text, prompt(None, "system"))
    assert replace(profile, prompts=Prompts()) == PLAIN


def test_a_prompt_that_nearly_fills_the_window_is_not_compacted_again_and_again():
    assert compacting(12, step=False, window=100_000, tool_tokens=85_000, left=0).asked == []

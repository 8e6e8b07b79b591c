"""What people share of a run holds neither a variable's value, nor a quote of a held-out case."""

import json

import msgspec
import pytest
from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board import transcripts
from evidence_board.results.summary import summarize
from evidence_board.secrecy.quotes import IN_THE_FILE, without_quotes
from evidence_board.secrecy.variables import Mask
from evidence_board.secrecy.withheld import reveal, withhold
from tests.support.story import Story

QUOTE = "patient-4711"
RESULT = {"snapshot": "a", "sandbox": "none"}
CRASH = f"[run] command exited with status 1. Its output ends:\n{QUOTE}"
FAILED = ev.Comparison(baseline=1, champion=None, reason=f"the champion got no score: {CRASH}")
WORSE = ev.Comparison(baseline=1, champion=2, cases=2, gain=ev.Gain(value=1), worse={QUOTE: ev.Gain(value=-0.5)})
SEALS = [
    ev.Sealed(**RESULT, reason=CRASH),
    ev.Sealed(**RESULT, splits={"sealed": FAILED}),
    ev.Sealed(**RESULT, splits={"sealed": WORSE, "hidden": WORSE}),
]


@pytest.mark.parametrize(
    "event",
    [
        ev.Baselined(**RESULT, failure="crash", reason=f"the baseline is invalid: {CRASH}"),
        ev.Screened(**RESULT, against="b", outcome="error", reason=f"a wording that is new: {QUOTE}"),
        ev.Verified(**RESULT, against="b", outcome="invalid", failure="rejected", reason=f"the judge says: {QUOTE}"),
        ev.Verified(**RESULT, against="b", outcome="not_better", reason=f"it loses more than max_loss on {QUOTE}"),
        ev.Delivered(**RESULT, reason=f"the trimmed patch is invalid against the baseline: {CRASH}"),
        ev.Covered(**RESULT, against="b", every_case=True, reason=CRASH),
        ev.Sealed(**RESULT, delivery=FAILED),
        ev.Remeasured(champion=None, baseline=None, answer="failed", reason=CRASH),
        *SEALS,
    ],
)
def test_only_the_runs_secret_gives_a_quote_back(event):
    logged = ev.decode(ev.encode(withhold(event, b"secret")))
    assert QUOTE.encode() not in ev.encode(logged) + logged.withheld
    assert QUOTE in reveal(logged, b"secret") and QUOTE not in reveal(logged, b"another")
    assert without_quotes(logged) == (logged, [])


@pytest.mark.parametrize(
    "event",
    [
        ev.Evaluated(**RESULT, outcome="invalid", reason=CRASH),
        ev.Screened(**RESULT, against="b", outcome="invalid", failure="crash", failed_on_dev=True, reason=CRASH),
        ev.Verified(**RESULT, against="b", outcome="invalid", failure="check", reason=CRASH),
        ev.Verified(**RESULT, against="b", outcome="not_better", reason="12 pairs of runs did not prove a gain"),
        ev.Sealed(**RESULT, splits={"dev": WORSE}),
    ],
)
def test_what_no_held_out_case_had_a_part_in_stays(event):
    assert withhold(event, b"secret") == event


def test_a_reason_still_says_what_kind_of_failure_it_was():
    reason = withhold(SEALS[1], b"secret").splits["sealed"].reason
    assert reason == f"the champion got no score: [run] command exited with status 1 {IN_THE_FILE}"


@pytest.mark.parametrize("held_out", [True, False])
@pytest.mark.parametrize("seal", SEALS)
def test_the_quotes_in_an_earlier_releases_log_reach_no_view(seal, held_out):
    story = Story()
    story.state.baseline = replace(story.state.baseline, held_out=held_out)
    story.promote("g1-a1", "a")
    story.answer(story.add(ev.JobOrdered(kind="sealed", snapshot="a")), seal)
    assert (QUOTE.encode() in msgspec.json.encode(summarize(story.state))) is not held_out


def test_a_value_is_masked_unless_it_is_short_or_the_workspace_holds_it():
    variables = {"TOKEN": "tok-123456", "LONGER": "tok-123456789", "N": "1", "MODE": "production", "IN": "lib/python"}
    mask = Mask(variables, {"lib/python/a.py": (b"modes = ['production']", False)})
    assert mask.text("tok-123456 tok-123456789 1 production lib/python") == "$TOKEN $LONGER 1 production lib/python"


def test_only_the_prose_of_an_event_is_masked():
    event = ev.Screened(**RESULT, against="b", outcome="promising", reason="it is promising")
    assert Mask({"WORD": "promising"}, {}).prose(event) == replace(event, reason="it is $WORD")


def test_a_transcript_loses_a_value_that_json_has_escaped_or_a_tool_has_split_into_lines():
    value = 'first "line" of it\nsecond\\line of it'
    call = transcripts.Call("1", "bash", json.dumps({"command": f"echo {value}"}))
    sent = (transcripts.Result(call, "".join(f"{n}| {line}\n" for n, line in enumerate(value.split("\n")))),)
    turn = transcripts.Turn(purpose="agent", kept=0, sent=sent, reply=transcripts.Reply(value), tokens=ev.Tokens())
    files = {transcripts.TURN_FILE: (msgspec.json.encode(turn), False), "obs/1": (value.encode(), False)}
    masked = Mask({"KEY": value}, {}).transcript(files)
    assert not any(b"of it" in content for content, _ in masked.values())
    assert transcripts.read_turn(masked).sent[0].text == "0| $KEY\n1| $KEY\n"


@pytest.mark.parametrize("quote", [repr, ascii, lambda value: value[:14], lambda value: value[5:-3]])
def test_a_value_that_is_escaped_or_cut_is_masked_too(quote):
    value = "sk-zq81\"hunter2\\secr\xe9t'value99"
    masked = Mask({"TOKEN": value}, {}).text(f"line 1 has {quote(value)} instead of hunter")
    assert masked.replace("'", "") == "line 1 has $TOKEN instead of hunter"

"""Every fact and caveat of a result's account appears in every view of it."""

from typing import get_args

import msgspec
import pytest
from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.disk.run_folder import RunFolder
from evidence_board.results.account import STORED_ANSWER_WINS, WEAK_TRUST, CaveatKind, Evidence, account_of
from evidence_board.results.behaviour import is_named
from evidence_board.results.delivery import delivery_of
from evidence_board.results.run_account import account_of_snapshot
from evidence_board.results.summary import summarize
from evidence_board.secrecy.variables import Mask
from tasks.sandbox.base import NO_SANDBOX
from tasks.spec.load import load_task
from tasks.spec.task_toml import Spec
from tests.support.markdown import live_parts
from tests.support.story import Story
from tests.support.toy import make_task
from waggle.commands import verify
from waggle.export.pull_request import pull_request
from waggle.prove.report import Benchmark, Checked, Proof, Side, as_json, as_markdown, as_text
from waggle.text.event_lines import line_for
from waggle.text.summary import show_summary
from waggle.web.timeline import Timeline

MIB = 2**20
HOSTILE = "@someone, see [this](https://example.org/a)"
SPEC = {
    "name": "t",
    "description": "Score more.",
    "editable": ["a.py"],
    "metric": {"name": "m", "goal": "maximize"},
    "run": {"command": "true"},
    "judge": {"command": "true"},
}
OUTLOOK = ev.Outlook(seconds={"command": 1, "check": 1}, cases=2, smallest_gain=0, evaluations_a_minute=1)
CHECKS = ev.Checks(
    timed="the command", command=HOSTILE, compared="its output", check=HOSTILE, tests=12, not_checked=("other inputs",)
)
SOUND = {"sandbox": "landlock", "held_out": True, "outlook": OUTLOOK, "checks": CHECKS}
WITNESS = ev.Witness(kind="calls", name="lib.parse/result", text="print(lib.parse(''))", old="[]", new="None")
TRIED = ev.Behaviour(calls=12_400, functions=9)
SEALED = ev.Comparison(baseline=1, champion=2, gain=ev.Gain(value=1), cases=2, peak_memory=(20 * MIB, 21 * MIB))


def ended(baseline=None, sealed=None, seal=None, delivered=None, missed=None, late=False, behaviour=None):
    """A run with one promotion, of which there is nothing to say but for what the arguments change."""
    story = Story(trim_time=60 if delivered else 0, grace=0)
    story.promote("g1-a1", "b")
    if late:
        story.submit("g2-a1", "c", parent="b")
    story.add(ev.Stopping(reason="target"))
    story.settle()
    common = {"snapshot": story.state.champion.snapshot, "sandbox": "landlock"}
    if delivered:
        story.answer(story.jobs("delivery")[0], ev.Delivered(**common, **delivered))
        story.settle()
    if missed:
        job = story.add(ev.JobOrdered(kind="coverage", snapshot="b", against="base"))
        story.answer(job, ev.Covered(**common, against="base", changed=9, missed=missed))
    splits = {"sealed": replace(SEALED, **sealed or {})}
    story.answer(story.jobs("sealed")[0], ev.Sealed(**common, splits=splits, **seal or {}))
    story.settle()
    changes = {ev.Baselined: SOUND | (baseline or {}), ev.Verified: {"behaviour": behaviour}}
    return [replace(each, **changes.get(type(each), {})) for each in story.log]


@pytest.fixture
def views(tmp_path, monkeypatch):
    """Return a run's account, and the text of each view of that run."""
    folder = RunFolder(tmp_path)
    monkeypatch.setattr(type(folder.objects), "get_files", lambda _, name: {})  # A story's snapshots have no files.

    def views(log):
        timeline = Timeline()
        frames = [timeline.add(event) for event in log]
        standing = [frame[frame.index("standing") + 1] for frame in frames if "standing" in frame][-1]
        summary = summarize(state := timeline.state)
        request = pull_request(state, Spec.model_validate(SPEC), state.champion.snapshot, delivery_of(state), folder)
        texts = {
            "summary": show_summary(summary, None),
            "json": msgspec.json.encode(summary).decode(),
            "note": request.note.replace(request.opening, ""),
            "commit": request.commits[-1].message(request.account),
            "dashboard": "\n".join(standing["account"]),
        }
        assert len(request.opening.splitlines()) == 5 and not live_parts(request.opening)
        assert all(each.text.lower() in request.opening.lower() for each in summary.account.caveats)
        assert ("nothing to report" in request.opening) == (not summary.account.caveats and not state.review)
        return summary.account, texts

    return views


RUNS = {
    "weak_trust": ({"baseline": {"trust": "weak"}}, "weaker trust"),
    "nothing_held_out": ({"baseline": {"held_out": False}}, "nothing is held out:"),
    "no_sandbox": ({"baseline": {"sandbox": "none"}}, "there was no sandbox"),
    "set_up": ({"baseline": {"warnings": (f"breaking {HOSTILE} changes nothing",)}}, "changes nothing"),
    "busy_machine": ({"seal": {"busy": "the machine was busy"}}, "the machine was busy"),
    "reused_cases": ({"seal": {"caveat": "the sealed inputs were also used"}}, "were also used"),
    "worse_cases": ({"sealed": {"worse": {HOSTILE: ev.Gain(value=-0.2)}}}, "1 of 2 cases got worse"),
    "more_memory": ({"sealed": {"peak_memory": (20 * MIB, 90 * MIB)}}, "rose from 20 MiB to 90 MiB"),
    "slower_start": ({"sealed": {"untimed": {"start_up": (0.1, 2.0)}}}, "rose from 0.10 s to 2.00 s"),
    "lines_not_run": ({"missed": {HOSTILE: (3, 4)}}, "ran 2 of 9 changed lines"),
    "excused_difference": (
        {"behaviour": replace(TRIED, witnesses=(replace(WITNESS, text=HOSTILE, excuse=HOSTILE),))},
        "a difference is excused",
    ),
    "lines_not_compared": (
        {"behaviour": replace(TRIED, not_reached={HOSTILE: (3,)})},
        "reached 1 changed line",
    ),
    "linter_fails": ({"delivered": {"steps": (ev.Step(snapshot="b", changes=()),), "lint": "fails"}}, "now fails"),
    "unconfirmed": ({"sealed": {"champion": None, "reason": HOSTILE}}, "not confirmed on the sealed cases"),
    "untrimmed": ({"delivered": {"reason": HOSTILE}}, "trimming it failed"),
    "trimming_cut_short": (
        {"delivered": {"steps": (ev.Step(snapshot="b", changes=()),), "unfinished": ("weighing",)}},
        "trimming was cut short: not every submission was weighed",
    ),
    "unjudged": ({"late": True}, "1 submission unjudged"),
}


@pytest.mark.parametrize("kind", RUNS)
def test_a_caveat_of_a_run_is_once_in_every_view(views, kind):
    how, words = RUNS[kind]
    account, texts = views(ended(**how))
    assert [caveat.kind for caveat in account.caveats] == [kind]
    assert words in texts.pop("json")
    assert {view: " ".join(text.split()).count(words) for view, text in texts.items()} == dict.fromkeys(texts, 1)
    assert not live_parts(texts["note"]) and "@" not in texts["commit"] and "://" not in texts["commit"]


@pytest.mark.parametrize(
    ("baseline", "words"),
    [
        ({}, ["the command", "its output", "12 passed on the baseline", "other inputs"]),
        ({"checks": replace(CHECKS, tests=None)}, ["not counted; they passed on the baseline"]),
        ({"checks": replace(CHECKS, tests=0)}, ["none ran, because the project has none"]),
        ({"checks": replace(CHECKS, check=None)}, ["none ran, because the project has none"]),
        ({"checks": replace(CHECKS, check="")}, ["none ran, because they were left out"]),
        ({"checks": replace(CHECKS, altered=HOSTILE), "held_out": False}, ["altered"]),
        ({"checks": None}, ["not counted", "not recorded"]),
        (
            {"checks": None, "outlook": replace(OUTLOOK, seconds={"command": 1})},
            ["none ran, because the task names none"],
        ),
    ],
)
def test_every_view_of_a_run_says_what_was_checked(views, baseline, words):
    _, texts = views(ended(baseline))
    assert not [(view, each) for view, text in texts.items() for each in words if each not in " ".join(text.split())]
    assert not live_parts(texts["note"]) and "@" not in texts["commit"]


@pytest.mark.anyio
@pytest.mark.parametrize("kind", [kind for kind, (how, _) in RUNS.items() if "baseline" in how])
async def test_verify_shows_the_account_of_the_baseline(tmp_path, monkeypatch, capsys, kind):
    how, caveat = RUNS[kind]

    async def baselined(_):
        return next(each for each in ended(**how) if type(each) is ev.Baselined)

    monkeypatch.setattr(verify.api, "verify_baseline", baselined)
    verdict = await verify.verdict_on(load_task(make_task(tmp_path)), None, b"a secret", NO_SANDBOX)
    for text in " ".join(capsys.readouterr().err.split()), msgspec.json.encode(verdict.account).decode():
        assert [text.count(words) for words in (caveat, "the command", "its output", "12 passed")] == [1, 1, 1, 1]


@pytest.mark.anyio
async def test_verify_adds_how_the_candidate_was_compared_with_the_baseline(tmp_path, monkeypatch, capsys):
    log = ended(behaviour=TRIED)

    async def first(kind):
        return next(each for each in log if type(each) is kind)

    monkeypatch.setattr(verify.api, "verify_baseline", lambda _: first(ev.Baselined))
    monkeypatch.setattr(verify.api, "verify", lambda *_, trial: first(ev.Verified))
    verdict = await verify.verdict_on(load_task(make_task(tmp_path)), {"a": (b"", False)}, b"a secret", NO_SANDBOX)
    for text in capsys.readouterr().err, msgspec.json.encode(verdict.account).decode():
        assert [text.count(words) for words in ("no difference in 12,400 calls", "12 passed")] == [1, 1]


def test_where_a_stored_answer_would_win_the_first_line_says_so(views):
    for warnings in (), (str(STORED_ANSWER_WINS),):
        account, texts = views(ended({"held_out": False, "warnings": warnings}))
        verdict = verify.Verdict(outcome="better", score=2, reference=1, sandbox="landlock", account=account)
        shown = texts["summary"], texts["note"], *(verify.show_verdict(verdict, "m", each) for each in (True, False))
        assert ["a stored answer would win" in text.splitlines()[0] for text in shown] == [bool(warnings)] * 4


def test_every_view_of_a_run_says_how_the_result_was_compared_with_the_baseline(views):
    _, texts = views(ended(behaviour=replace(TRIED, inputs=60)))
    words = "no difference in 12,400 calls of 9 functions and 60 varied inputs"
    assert [view for view, text in texts.items() if words not in " ".join(text.split())] == []


def test_a_witness_that_a_review_finds_after_the_seal_leaves_the_gain_unconfirmed(views):
    log, found = ended(), replace(TRIED, witnesses=(WITNESS,))
    review = ev.Reviewed(snapshot="b", model="m", advice="hold", findings=(), behaviour=found)
    for event in ev.ReviewStarted(budget=None), review:
        log.append(replace(event, seq=len(log) + 1, id=f"e{len(log)}", author="review"))
    account, texts = views(log)
    assert [caveat.kind for caveat in account.caveats] == ["unconfirmed"] and '"confirmation":"failed"' in texts["json"]
    assert [view for view, text in texts.items() if "# new: None" in text] == ["summary", "note", "dashboard"]


def test_a_task_without_cases_has_no_caveat_if_its_inputs_could_be_altered(views):
    account, _ = views(ended({"checks": replace(CHECKS, altered="a.txt"), "held_out": False}))
    assert not account.caveats


def test_a_sound_run_has_no_caveat(views):
    account, texts = views(ended())
    assert not account.caveats and not [view for view, text in texts.items() if "Caution" in text]


def test_a_commit_does_not_quote_a_sealed_case(views):
    _, texts = views(ended(sealed={"champion": None, "reason": "it crashed on a secret"}))
    assert "is not confirmed" in texts["commit"] and "a secret" not in texts["commit"]


def test_a_snapshot_that_is_not_the_result_keeps_the_caveats_of_its_task():
    timeline = Timeline()
    for event in ended(baseline={"trust": "weak"}):
        timeline.add(event)
    account = account_of_snapshot(timeline.state, "c", None)
    assert [caveat.kind for caveat in account.caveats] == ["not_sealed", "weak_trust"]


def test_what_the_verifier_has_warned_of_is_not_said_again():
    warnings = str(WEAK_TRUST), str(STORED_ANSWER_WINS)
    evidence = Evidence(sandbox="landlock", trust="weak", held_out=False, checks=CHECKS, warnings=warnings)
    assert account_of(evidence).caveats == (WEAK_TRUST, STORED_ANSWER_WINS)
    story = Story()
    told = line_for(story.state, replace(story.state.baseline, outlook=OUTLOOK, warnings=warnings))
    assert "weaker trust" in told and "held out" not in told


ROW = Benchmark(name="b", outcome="faster", base=2, head=1, gain=ev.Gain(value=0.5), pairs=8, peak_memory=(MIB, MIB))
PROOF = Proof(
    outcome="faster",
    base=Side("main", None),
    head=Side("mine", None),
    benchmarks=(ROW,),
    within=0.02,
    checked=Checked(CHECKS, {"base": 12, "head": 13}),
    sandbox="landlock",
    machine="a machine",
)


def behaved(accepted=(), **how):
    checks = replace(CHECKS, accepted=accepted)
    return {"checked": replace(PROOF.checked, checks=checks, behaviour=replace(TRIED, **how))}


def views_of(proof):
    return as_text(proof), as_markdown(proof), msgspec.json.encode(as_json(proof)["account"]).decode()


PROOFS = {
    "excused_difference": (behaved(witnesses=(replace(WITNESS, excuse=HOSTILE),)), "a difference is excused"),
    "lines_not_compared": (behaved(not_reached={HOSTILE: (3, 4)}), "no compared call reached 2 changed lines"),
    "not_carried_over": (
        {"benchmarks": (replace(ROW, held_out="does_not", held_out_reason=HOSTILE),)},
        "held-out inputs leave a doubt",
    ),
    "accepted_in_vain": (behaved(accepted=(HOSTILE,)), "an accepted name matched no difference"),
    "weak_trust": ({"trust": "weak"}, "weaker trust"),
    "no_sandbox": ({"sandbox": "none"}, "there was no sandbox"),
    "set_up": ({"notes": (f"Both sides use the new {HOSTILE}.",)}, "Both sides use the new"),
    "changed_output": ({"benchmarks": (replace(ROW, changed_output=HOSTILE),)}, "the output has changed"),
    "more_memory": ({"benchmarks": (ROW, replace(ROW, peak_memory=(20 * MIB, 90 * MIB)))}, "rose from 20 MiB"),
}


@pytest.mark.parametrize("outcome", ["faster", "invalid"])
@pytest.mark.parametrize("kind", PROOFS)
def test_a_caveat_of_a_proof_is_once_in_every_view(kind, outcome):
    how, words = PROOFS[kind]
    proof = replace(PROOF, outcome=outcome, **how)
    assert not PROOF.account.caveats and [caveat.kind for caveat in proof.account.caveats] == [kind]
    assert [text.count(words) for text in views_of(proof)] == [1, 1, 1] and not live_parts(as_markdown(proof))


def test_every_view_of_a_proof_says_what_was_checked():
    words = "the command", "its output", "12 passed on the base, and 13 on the head", "other inputs"
    for text in as_text(PROOF), as_markdown(PROOF), msgspec.json.encode(as_json(PROOF)).decode():
        assert [text.count(each) for each in words] == [1, 1, 1, 1]


@pytest.mark.parametrize(
    ("how", "said"),
    [
        ({}, "no difference in 12,400 calls of 9 functions"),
        ({"inputs": 60}, "no difference in 12,400 calls of 9 functions and 60 varied inputs"),
        (
            {"calls": 0, "inputs": 1, "why_none": "it is C"},
            "no difference in 1 varied input; no call was compared: it is C",
        ),
        (
            {"calls": 0, "why_none": "there is no sandbox", "not_reached": {"a.py": (1,)}},
            "not checked: there is no sandbox",
        ),
        ({"witnesses": (WITNESS,)}, "old and new differ, in a search of 12,400 calls of 9 functions"),
        ({"calls": 0, "witnesses": (WITNESS,)}, "old and new differ"),
    ],
)
def test_the_account_says_how_much_behaviour_was_compared(how, said):
    text = as_text(replace(PROOF, **behaved(**how)))
    assert f"\nBehaviour: {said}.\n" in text and "Caution" not in text


@pytest.mark.parametrize(
    ("held_out", "said"),
    [
        (["carries_over"], "proved faster."),
        (["nothing_held_out"], "proved faster, but nothing is held out, so a stored answer would win."),
        (
            ["cannot_tell"],
            "faster on the benchmark's own inputs; cannot tell whether that carries over to held-out ones.",
        ),
        (
            ["cannot_tell", "does_not"],
            "faster only on the benchmark's own inputs; the gain does not carry over to held-out ones (in b1).",
        ),
    ],
)
def test_the_first_line_of_a_proof_says_whether_the_gain_carries_over(held_out, said):
    rows = tuple(replace(ROW, name=f"b{n}", held_out=each) for n, each in enumerate(held_out))
    assert as_text(replace(PROOF, benchmarks=rows)).startswith(f"mine against main: {said}\n")


def test_a_task_with_its_own_judge_says_nothing_of_behaviour():
    assert "Behaviour" not in as_text(PROOF) + as_markdown(PROOF) and as_json(PROOF)["behaviour"] is None


def test_a_difference_is_named_in_the_first_line_and_shown_once_as_lines_to_paste():
    proof = replace(PROOF, gate="passed", **behaved(witnesses=(replace(WITNESS, old="[1,\n 2]"),)))
    text = as_text(proof)
    assert text.startswith("mine against main: proved faster. Its behaviour differs: lib.parse/result.\n")
    assert text.count("\nprint(lib.parse(''))\n# old: [1,\n#  2]\n# new: None\n") == 1
    assert as_markdown(proof).count("print(lib.parse(''))") == 1


def test_an_excused_difference_is_among_the_notes_and_not_in_the_first_line():
    proof = replace(PROOF, **behaved(("lib",), witnesses=(replace(WITNESS, excuse="it is accepted"),)))
    assert as_json(proof)["notes"] == ("a difference is excused: lib.parse/result: it is accepted",)
    assert as_text(proof).startswith("mine against main: proved faster.\n") and "# new: None" in as_text(proof)
    assert "9 functions, apart from what is excused" in as_text(proof)


@pytest.mark.parametrize("excuse", ["", "it is accepted"])
def test_a_witness_stays_text_and_shows_no_value_of_a_variable(excuse):
    words = f"{HOSTILE}\n```\n\n<b>{HOSTILE}\r````\r{HOSTILE}\x1b[2J a-decoy-password"
    witness = ev.Witness(kind="input", name=HOSTILE, text=words, old=words, new=words, excuse=excuse, replay=words)
    proof = replace(PROOF, **behaved(witnesses=(witness,), calls=0, why_none=words))
    proof = Mask({"KEY": "a-decoy-password"}, {}).prose(proof)
    assert not live_parts(as_markdown(proof)) and "\x1b" not in as_markdown(proof)
    for text in as_text(proof), as_markdown(proof), msgspec.json.encode(as_json(proof)).decode():
        assert "$KEY" in text and "a-decoy-password" not in text


def test_a_name_covers_what_is_in_it_and_not_what_begins_alike():
    names = "lib", "lib.parse", "lib.parse/result", "li", "lib.pars", "lib.parse/res", "lib.parse/argument", "parse", ""
    assert [name for name in names if is_named(WITNESS, name)] == ["lib", "lib.parse", "lib.parse/result"]


@pytest.mark.parametrize(
    ("lines", "kinds"), [((3,), ["lines_not_run"]), ((3, 4), ["lines_not_run", "lines_not_compared"])]
)
def test_lines_that_neither_a_test_nor_a_compared_call_ran_are_listed_once(lines, kinds):
    coverage = ev.Covered(snapshot="b", sandbox="landlock", against="base", changed=9, missed={"a.py": (3,)})
    evidence = Evidence(sandbox="landlock", trust="full", held_out=True, checks=CHECKS, coverage=coverage)
    caveats = account_of(replace(evidence, behaviour=replace(TRIED, not_reached={"a.py": lines}))).caveats
    assert [each.kind for each in caveats] == kinds and "compared call" in caveats[-1].text


def test_no_kind_of_caveat_lacks_its_example():
    assert {*RUNS, *PROOFS, "not_sealed"} == set(get_args(CaveatKind))

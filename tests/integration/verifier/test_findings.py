"""What was found while a task was made is taken over only where it holds."""

import pytest

from evidence_board.events import Baselined, Checks
from tasks.spec.load import load_task
from tests.support.toy import at, context_for, make_task
from verifier.jobs import findings
from verifier.jobs.findings import adopt_baseline, subject_of

FOUND = Baselined(snapshot="a", sandbox="none", score=1, checks=Checks(timed="", compared="", tests=7))


def test_they_hold_for_no_other_task_cases_sandbox_or_machine(tmp_path, monkeypatch):
    def subject(name, files=None, secret=b"one", sandbox="landlock", **keys):
        return subject_of(load_task(make_task(tmp_path / name, files, **keys)), secret, sandbox)

    first = subject("a")
    assert subject("b") == first
    assert subject("c", {"workspace/solve.sh": at(2, 2)}) != first
    assert subject("d", {"judge/score.sh": "true"}) != first
    assert subject("e", run={"check": "true"}) != first
    assert subject("f", secret=b"two") != first
    assert subject("g", sandbox="none") != first
    monkeypatch.setattr(findings, "this_machine", lambda: "another")
    assert subject("h") != first


@pytest.mark.anyio
async def test_a_verifier_takes_over_the_count_of_tests_and_runs_none(tmp_path, sandbox):
    async with context_for(make_task(tmp_path, run={"check": "true"}), sandbox) as context:
        assert await adopt_baseline(context, FOUND) == FOUND
        assert context.prepared.baseline_tests == 7 and "check" not in context.seconds


@pytest.mark.anyio
async def test_a_baseline_that_fails_on_the_verifier_is_refused_whatever_was_found(tmp_path, sandbox):
    async with context_for(make_task(tmp_path, {"workspace/solve.sh": "exit 3"}), sandbox) as context:
        result = await adopt_baseline(context, FOUND)
    assert result.score is None and "the baseline is invalid" in result.reason

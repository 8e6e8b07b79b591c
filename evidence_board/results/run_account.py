"""Gathers from a run's state the evidence for its result, and the troubles that the search met on its way."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from evidence_board.results.account import Account, Caveat, account_of, evidence_of
from evidence_board.results.confirmation import doubt
from evidence_board.results.delivery import Delivery, delivery_of, sealed_comparison
from evidence_board.state.board import SHORT_ID, counted
from evidence_board.state.run_state import RunState

_REVOCATIONS_NAMED = 3


def account_of_run(state: RunState) -> Account:
    """Return the account of what the run hands over, or while it is still searching, of what holds for any result."""
    delivery = delivery_of(state)
    if delivery and (state.sealed or state.finished):
        return account_of_snapshot(state, delivery.snapshot, delivery)
    if not state.baseline:
        return Account()
    return account_of(replace(evidence_of(state.baseline), of_the_run=tuple(caveats_of_the_run(state))))


def account_of_snapshot(
    state: RunState, snapshot: str, delivery: Delivery | None, held: Collection[str] = ()
) -> Account:
    """Return the account of a verified snapshot. Without a `delivery`, it is neither the champion nor made from it.

    Whoever has the files knows which changes are `held` by it. The log knows that only from a seal.
    """
    assert state.baseline
    coverage = state.analyses.coverage.get((snapshot, state.task.baseline))
    evidence = replace(evidence_of(state.baseline), coverage=coverage, behaviour=state.behaviour_of(snapshot))
    if not delivery:
        unsealed = Caveat("not_sealed", "this snapshot was not measured on the sealed cases")
        return account_of(replace(evidence, of_the_run=(unsealed,)))
    if sealed := sealed_comparison(state, delivery):
        evidence = replace(
            evidence,
            cases=sealed.cases,
            worse=sealed.worse,
            peak_memory=sealed.peak_memory,
            untimed=sealed.untimed,
            timings=(sealed.timing,),
        )
    linter_fails = delivery.trimming is not None and delivery.trimming.lint == "fails"
    caveats = tuple(caveats_of_the_run(state, is_handed_over=True, held=held))
    return account_of(replace(evidence, linter_fails=linter_fails, of_the_run=caveats))


def caveats_of_the_run(state: RunState, is_handed_over: bool = False, held: Collection[str] = ()) -> Iterator[Caveat]:
    """A champion's gain is unconfirmed until the seal, which is no news while the search goes on."""
    if is_handed_over or state.sealed or state.finished:
        if doubted := doubt(state):
            yield doubted.caveat
        if (delivery := delivery_of(state)) and delivery.caveat:
            yield delivery.caveat
    if state.sealed:
        if state.sealed.caveat:
            yield Caveat("reused_cases", state.sealed.caveat)
        if state.sealed.busy:
            yield Caveat("busy_machine", state.sealed.busy)
    left = [change for change in state.queue.waiting.values() if change.outcome == "unjudged"]
    if count := sum(len(change.submissions) for change in left if change.id not in held):
        unjudged = f"the run ended with {counted(count, 'submission')} unjudged"
        yield Caveat("unjudged", unjudged, cure="`waggle resume RUN` judges them first")


def troubles_of(state: RunState) -> Iterator[str]:
    """Say what hindered the search. None of it makes the result less true, so none of it goes into a pull request."""
    if (profiled := state.analyses.profiles.get(state.task.baseline)) and profiled.reason:
        yield f"there is no profile: {profiled.reason}"
    inherited = state.plan.warm_start
    if inherited and state.started and state.start_snapshot != inherited.snapshot:
        outcome = state.queue.by_snapshot[inherited.snapshot].outcome
        yield f"the champion of {inherited.run} is {outcome} here, so the run began at the baseline"
    error = state.stopping.detail if state.stopping else ""
    for role, crew in (("host", state.hosts), ("verifier", state.verifiers)):
        if crew.declined and crew.last_reason != error:
            name = next(reversed(crew.declined))
            yield f"{counted(len(crew.declined), role)} declined the run. {name}: {crew.last_reason}"
    if state.last_error:
        jobs = counted(state.errors, "job")
        yield f"{jobs} ended in an error of the judge or the machine. The last: {state.last_error.reason}"
    yield from _troubles_of_the_agents(state)
    for each in state.revocations[-_REVOCATIONS_NAMED:]:
        yield f"champion {each.snapshot[:SHORT_ID]} was revoked: {each.reason}"


def _troubles_of_the_agents(state: RunState) -> Iterator[str]:
    ledger = state.ledger
    stops = [agent.stopped for agent in state.agents.values() if agent.stopped]
    if quitters := [stop for stop in stops if stop.reason == "gave_up"]:
        yield f"{counted(len(quitters), 'agent')} gave up. {quitters[0].author}: {quitters[0].detail}"
    elif ledger.last_error:
        yield f"the last model request failed: {ledger.last_error.error}"
    yield from filter(None, (limit.describe(model) for model, limit in ledger.rate_limits.items()))
    lost = ledger.failed + (ledger.unsettled if state.finished else len(ledger.abandoned))
    if lost and not ledger.unpriced:
        yield f"{counted(lost, 'model request')} got no answer, so the budget counts the worst case"

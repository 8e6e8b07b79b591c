"""Exposes Prometheus metrics for the runs that a process follows. They are read from the state at each scrape."""

from collections.abc import Iterator
from itertools import accumulate
from typing import get_args

from msgspec.structs import asdict
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from evidence_board.events import ChangeOutcome, Event
from evidence_board.state.deadlines import latest_end
from evidence_board.state.run_state import JOB_SECONDS, Durations, RunState
from waggle.text.activity import live_agents, waiting_jobs

FINISHED_RUNS = 5
"""Finished runs to keep, so that their last figures are scraped."""


class Metrics(Collector):
    def __init__(self) -> None:
        self._live: dict[str, RunState] = {}
        self._finished: dict[str, list[Metric]] = {}
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self.route = Route("/metrics", self._scrape)

    def listen(self, state: RunState, event: Event) -> None:
        run = state.opened.run
        self._live[run] = state
        self._finished.pop(run, None)
        if state.finished:
            self._finished[run] = list(_measure(self._live.pop(run)))
            self._finished = dict(list(self._finished.items())[-FINISHED_RUNS:])

    def collect(self) -> Iterator[Metric]:
        merged: dict[str, Metric] = {}
        for families in (*self._finished.values(), *map(_measure, self._live.values())):
            for family in families:
                merged.setdefault(family.name, Metric(family.name, family.documentation, family.type))
                merged[family.name].samples += family.samples
        yield from merged.values()

    async def _scrape(self, request: Request) -> Response:
        return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _measure(state: RunState) -> Iterator[Metric]:
    run, ledger = state.opened.run, state.ledger

    def family(
        kind: type[GaugeMetricFamily | CounterMetricFamily],
        name: str,
        text: str,
        values: dict[str, float] | float | None,
        label: str = "",
    ) -> Metric:
        """Build one metric family. A value of None is unknown, and gives no sample."""
        made = kind(f"waggle_{name}", text, labels=["run", label] if label else ["run"])
        if values is None:
            return made
        samples = values if isinstance(values, dict) else {"": values}
        for key, value in samples.items():
            made.add_metric([run, key] if label else [run], value)
        return made

    gauge, counter = GaugeMetricFamily, CounterMetricFamily
    evaluations: dict[str, float] = {each: state.evaluation_outcomes[each] for each in ("valid", "invalid", "error")}
    verdicts: dict[str, float] = {
        each: state.verdict_outcomes[each] for each in ("better", "not_better", "invalid", "error")
    }
    waiting: dict[str, float] = dict(zip(("evaluations", "verdicts"), waiting_jobs(state), strict=True))
    yield family(gauge, "best_score", "The champion's verified score.", state.champion.score)
    yield family(
        gauge, "baseline_score", "The baseline's verified score.", state.baseline.score if state.baseline else None
    )
    yield family(counter, "evaluations", "Evaluations, by outcome.", evaluations, "outcome")
    yield family(counter, "verdicts", "Verdicts, by outcome.", verdicts, "outcome")
    yield family(counter, "promotions", "Promotions.", state.promotions + len(state.revocations))
    yield family(counter, "revocations", "Champions that were revoked.", len(state.revocations))
    outcomes = state.queue.outcomes()
    submissions: dict[str, float] = {each: outcomes[each] for each in (*get_args(ChangeOutcome), "queued")}
    yield family(gauge, "submissions", "Submissions, by their present outcome.", submissions, "outcome")
    batch = next(iter(state.queue.open_batches("verdict")), None)
    progress = state.progress.get(batch.job or "") if batch else None
    gain = progress.gain.value if progress and progress.gain else None
    yield family(gauge, "verdict_changes", "Changes in the verdict under way.", len(batch.changes) if batch else 0)
    yield family(gauge, "verdict_pairs", "Its pairs of runs so far.", progress.pairs if progress else None)
    yield family(gauge, "verdict_gain_ratio", "Its estimate of the gain.", gain)
    yield family(
        gauge, "verdict_remaining_seconds", "Its estimated time left.", progress.seconds_left if progress else None
    )
    yield family(gauge, "latest_end_timestamp_seconds", "When the run ends at the latest.", latest_end(state))
    yield family(gauge, "queue_depth", "Jobs that wait for a verifier.", waiting, "queue")
    yield family(gauge, "running_jobs", "Jobs that a verifier is at work on.", len(state.running))
    yield family(gauge, "live_agents", "Agents at work.", live_agents(state))
    yield family(counter, "model_requests", "Model requests that were granted.", ledger.requests)
    yield family(counter, "tokens", "Tokens, by kind. The kinds do not overlap.", asdict(ledger.tokens), "kind")
    yield family(
        counter,
        "cost_dollars",
        "The cost of the requests that were answered, if the price is known.",
        None if ledger.unpriced else ledger.spent_usd,
    )
    at_most = None if ledger.unpriced else ledger.committed_usd
    yield family(gauge, "cost_at_most_dollars", "That, and the worst case of all other requests.", at_most)
    yield family(gauge, "budget_dollars", "The ceiling on spending.", state.plan.budget)
    yield family(gauge, "last_event_timestamp_seconds", "The time of the latest event.", state.last_time)

    times = HistogramMetricFamily(
        "waggle_verification_seconds", "From a job's start to its result.", labels=["run", "kind"]
    )
    for kind in ("evaluation", "screening", "verdict"):
        durations = state.durations.get(kind) or Durations()
        ends = [*(str(float(end)) for end in JOB_SECONDS), "+Inf"]
        times.add_metric([run, kind], list(zip(ends, accumulate(durations.counts), strict=True)), durations.seconds)
    yield times

"""Checks what must be true of every log. It uses only the events, so that a bug in the fold cannot hide a fault."""

from evidence_board import events as ev
from evidence_board.errors import CorruptData
from evidence_board.upgrade import predates_the_queue

_ROUNDING = 1e-9


class Invariants:
    """Takes each event in order, and raises `CorruptData` at the first that breaks an invariant."""

    def __init__(self) -> None:
        self._opened: ev.Opened | None = None
        self._budget: float | None = None
        self._term = 0
        self._stopped = self._finished = self._reviewing = False
        self._ids: set[str] = set()
        self._champions: list[str] = []
        """The chain of champions, with the current one last."""
        self._submitted: set[str] = set()
        """The snapshots that were submitted, or that the merge queue made from submissions."""
        self._failed_at: dict[str, int] = {}
        self._jobs: dict[str, ev.JobOrdered] = {}
        self._verdicts: dict[tuple[str, str], ev.Verified] = {}
        self._void: set[str] = set()
        """The results of these jobs come too late to count, or to be shown to an agent."""
        self._sealing = False
        """The champion is final, because its delivery or its seal has been ordered."""
        self._closing = ""
        """The latest such job."""
        self._refused: set[str] = set()
        """The snapshots that have shown a witness."""
        self._sealed_in_vain = ""
        self._trimmed = ""
        self._asked: dict[str, float] = {}
        self._open: dict[str, float] = {}
        self._settled = 0.0

    def check(self, event: ev.Event) -> None:
        if fault := self._fault(event):
            raise CorruptData(f"event {event.seq} ({ev.type_of(event)}) {fault}")

    def _fault(self, event: ev.Event) -> str | None:
        if event.id in self._ids:
            return "is in the log twice"
        self._ids.add(event.id)
        of_a_review = self._reviewing and isinstance(event, ev.OF_A_REVIEW)
        if self._finished and not (of_a_review or isinstance(event, ev.AFTER_THE_END)):
            return "comes after the end of the run"
        if isinstance(event, ev.CoordinatorEvent) and event.term not in (None, self._term):
            return "is from a coordinator that had been replaced"
        if isinstance(event, ev.Opened) != (self._opened is None):
            return "is out of place: a log has one `opened` event, its first"
        match event:
            case ev.Opened():
                self._opened, self._champions = event, [event.task.baseline]
                self._budget = event.plan.budget
                if event.plan.warm_start:
                    self._submitted.add(event.plan.warm_start.snapshot)
            case ev.Stopping():
                self._stopped = True
            case ev.Finished():
                self._stopped = self._finished = True
                if self._champions[-1] == self._sealed_in_vain:
                    return "hands over a champion that is known to behave differently"
            case ev.Resumed():
                if self._stopped:
                    self._void.update(self._jobs)
                self._stopped = self._finished = self._sealing = self._reviewing = False
                self._trimmed = ""
                self._term, self._budget = self._term + 1, event.plan.budget
            case ev.ReviewStarted():
                self._reviewing, self._budget = True, event.budget
            case ev.Reviewed():
                self._reviewing = False
            case ev.Remeasured() if not (self._finished and self._sealing):
                return "measures the sealed cases of a run that has not been sealed"
            case ev.Submitted() | ev.BatchMerged():
                self._submitted.add(event.snapshot)
            case ev.BatchClosed():
                self._void |= {name for name, job in self._jobs.items() if job.batch == event.batch}
            case ev.Revoked():
                return self._revocation(event)
            case ev.JobOrdered():
                self._jobs[event.id] = event
                if event.kind in ("delivery", "sealed"):
                    self._sealing, self._closing = True, event.id
                    self._void |= self._jobs.keys() - {event.id}
                    if event.snapshot != self._champions[-1]:
                        return "seals a snapshot that is not the champion"
                if event.delivery not in ("", self._trimmed):
                    return "seals a snapshot that was not delivered"
            case ev.Result():
                return self._result(event)
            case ev.Promoted():
                return self._promotion(event)
            case ev.GrantRequested() | ev.Granted() | ev.GrantSettled():
                return self._spending(event)
        return None

    def _result(self, result: ev.Result) -> str | None:
        job = self._jobs.pop(result.job, None)
        if job is None or job.snapshot != result.snapshot:
            return "answers no open job on that snapshot"
        if result.failure:
            self._failed_at.setdefault(result.snapshot, result.seq)
        self._note_witnesses(job, result)
        if isinstance(result, ev.Delivered):
            return self._delivery(job, result)
        if isinstance(result, ev.AgainstChampion) and result.champion_failure:
            self._failed_at.setdefault(result.against, result.seq)
        if not isinstance(result, ev.Verified) or result.outcome == "error" or self._sealing or job.id in self._void:
            return None
        if job.against != result.against or result.snapshot not in self._submitted:
            return "is a verdict that nobody asked for"
        if self._verdicts.setdefault((result.snapshot, result.against), result) is not result:
            return "is a second verdict on that snapshot against that champion"
        assert self._opened
        if result.outcome == "better" and (
            result.score is None
            or result.reference is None
            or not ev.is_better(result.score, result.reference, self._opened.task.goal)
        ):
            return "says `better` of a score that is not"
        return None

    def _note_witnesses(self, job: ev.JobOrdered, result: ev.Result) -> None:
        """A champion that shows a witness is not final after all, and must be revoked."""
        if result.failure == "behaviour":
            self._refused.add(result.snapshot)
        if isinstance(result, ev.AgainstChampion) and result.champion_failure == "behaviour":
            self._refused.add(result.against)
        is_refused = result.failure == "behaviour" or (job.kind == "sealed" and job.snapshot in self._refused)
        if is_refused and job.id == self._closing and job.id not in self._void:
            self._sealing, self._trimmed, self._sealed_in_vain = False, "", job.snapshot

    def _delivery(self, job: ev.JobOrdered, result: ev.Delivered) -> str | None:
        assert self._opened
        task, verdict, closeness = self._opened.task, result.verdict, result.against_champion
        if job.kind != "delivery":
            return "is a delivery that nobody asked for"
        if not result.trimmed:
            return None
        if not verdict or (verdict.outcome, verdict.snapshot, verdict.against) != (
            "better",
            result.trimmed,
            task.baseline,
        ):
            return "has no `better` verdict on that snapshot against the baseline"
        if (
            verdict.score is None
            or verdict.reference is None
            or not ev.is_better(verdict.score, verdict.reference, task.goal)
        ):
            return "says `better` of a score that is not"
        if closeness is None or closeness.value < -result.within:
            return "is not within its stated share of the champion"
        self._trimmed = result.trimmed
        return None

    def _promotion(self, event: ev.Promoted) -> str | None:
        verdict = self._verdicts.get((event.snapshot, event.replaces))
        if self._sealing:
            return "comes after the sealed cases were opened"
        if event.replaces != self._champions[-1]:
            return "replaces a snapshot that is not the champion"
        if verdict is None or verdict.outcome != "better":
            return "follows no `better` verdict on that snapshot against the champion"
        # A failure just after the verdict can cross the promotion on its way. A revocation then follows.
        if self._failed_at.get(event.snapshot, verdict.seq) < verdict.seq and not predates_the_queue(event):
            return "promotes a snapshot that was known to have failed"
        self._champions.append(event.snapshot)
        return None

    def _revocation(self, event: ev.Revoked) -> str | None:
        if self._sealing:
            return "comes after the sealed cases were opened"
        if self._champions[-2:] != [event.restores, event.snapshot]:
            return "does not put the champion's predecessor in its place"
        if event.snapshot not in self._failed_at:
            return "follows no failure of that snapshot"
        self._champions.pop()
        return None

    def _spending(self, event: ev.GrantRequested | ev.Granted | ev.GrantSettled) -> str | None:
        match event:
            case ev.GrantRequested():
                self._asked[event.id] = event.usd or 0.0
            case ev.Granted() if event.request in self._asked:
                self._open[event.request] = self._asked.pop(event.request)
            case ev.GrantSettled() if event.request in self._open:
                del self._open[event.request]
                self._settled += event.usd or 0.0
            case _:
                return "belongs to no open request"
        budget, spent = self._budget, self._settled + sum(self._open.values())
        if budget is not None and spent > budget + _ROUNDING:
            return f"brings spending to ${spent:.4f}, past the budget of ${budget:.4f}"
        return None

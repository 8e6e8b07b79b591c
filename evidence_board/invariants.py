"""What is always true of a log. It is checked from the events alone, so that a fault in the fold cannot hide one."""

from evidence_board import events as ev
from evidence_board.errors import Damage

_ROUNDING = 1e-9


class Invariants:
    """Give it each event in order; it raises `Damage` at the first that breaks one."""

    def __init__(self) -> None:
        self._opened: ev.Opened | None = None
        self._budget: float | None = None
        self._term = 0
        self._stopped = self._finished = self._reviewing = False
        self._ids: set[str] = set()
        self._champion = ""
        self._submitted: set[str] = set()
        self._jobs: dict[str, ev.JobOrdered] = {}
        self._verdicts: dict[tuple[str, str], ev.Verified] = {}
        self._void: set[str] = set()
        """Jobs whose results come too late to count, or to be shown to an agent."""
        self._sealing = False
        self._asked: dict[str, float] = {}
        self._open: dict[str, float] = {}
        self._settled = 0.0

    def check(self, event: ev.Event) -> None:
        if fault := self._fault(event):
            raise Damage(f"event {event.seq} ({ev.type_of(event)}) {fault}")

    def _fault(self, event: ev.Event) -> str | None:
        if event.id in self._ids:
            return "is in the log twice"
        self._ids.add(event.id)
        of_a_review = self._reviewing and isinstance(event, ev.OF_A_REVIEW)
        if self._finished and not (of_a_review or isinstance(event, ev.Resumed | ev.ReviewStarted)):
            return "comes after the end of the run"
        if isinstance(event, ev.Ruling) and event.term not in (None, self._term):
            return "is from a coordinator that had been replaced"
        if isinstance(event, ev.Opened) != (self._opened is None):
            return "is out of place: a log has one `opened` event, its first"
        match event:
            case ev.Opened():
                self._opened, self._champion = event, event.task.baseline
                self._budget = event.plan.budget
                self._submitted |= {event.plan.inheritance.snapshot} if event.plan.inheritance else set()
            case ev.Stopping():
                self._stopped = True
            case ev.Finished():
                self._stopped = self._finished = True
            case ev.Resumed():
                self._void |= self._jobs.keys() if self._stopped else set()
                self._stopped = self._finished = self._sealing = self._reviewing = False
                self._term, self._budget = self._term + 1, event.plan.budget
            case ev.ReviewStarted():
                self._reviewing, self._budget = True, event.budget
            case ev.Reviewed():
                self._reviewing = False
            case ev.Submitted():
                self._submitted.add(event.snapshot)
            case ev.JobOrdered():
                self._jobs[event.id] = event
                self._sealing |= event.kind == "sealed"
                if event.kind == "sealed" and event.snapshot != self._champion:
                    return "seals a snapshot that is not the champion"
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
            or not ev.beats(result.score, result.reference, self._opened.task.goal)
        ):
            return "says `better` of a score that is not"
        return None

    def _promotion(self, event: ev.Promoted) -> str | None:
        verdict = self._verdicts.get((event.snapshot, event.replaces))
        if self._sealing:
            return "comes after the sealed cases were opened"
        if event.replaces != self._champion:
            return "replaces a snapshot that is not the champion"
        if verdict is None or verdict.outcome != "better":
            return "follows no `better` verdict on that snapshot against the champion"
        self._champion = event.snapshot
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

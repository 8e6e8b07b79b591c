"""Holds a run's profiles and its reports of coverage."""

from dataclasses import dataclass, field
from typing import NamedTuple

from evidence_board import events as ev


class Analysis(NamedTuple):
    """What is to be analysed. Each analysis is made once in a run."""

    kind: str
    snapshot: str
    against: str | None = None


def analysis_of(event: ev.AnalysisRequested | ev.JobOrdered) -> Analysis:
    return Analysis(event.kind, event.snapshot, event.against)


@dataclass(slots=True)
class Analyses:
    requested: dict[Analysis, None] = field(default_factory=dict)
    """Agents wait for these."""
    profiles: dict[str, ev.Profiled] = field(default_factory=dict)
    coverage: dict[tuple[str, str], ev.Covered] = field(default_factory=dict)
    """Keyed by the snapshot, and the one that it was compared with."""

    def result(self, analysis: Analysis) -> ev.Profiled | ev.Covered | None:
        if analysis.kind == "profile":
            return self.profiles.get(analysis.snapshot)
        return self.coverage.get((analysis.snapshot, analysis.against or ""))

    def profile_of(self, snapshot: str) -> ev.Profile | None:
        return result.profile if (result := self.profiles.get(snapshot)) else None

"""Lists the kinds of agent."""

from functools import cache
from pkgutil import resolve_name

from worker.agents.kind import AgentKind
from worker.agents.outside.assistants.registry import ASSISTANTS as ASSISTANTS

KINDS = {
    "tuner": "worker.agents.tuner.kind:TunerKind",
    "model": "worker.agents.model.kind:ModelKind",
    "outside": "worker.agents.outside.kind:OutsideKind",
}
"""A run's groups are made of one of these. Each is listed by the name in its traits, which `--agent-kind` takes."""
ROLES = {
    "lead": "worker.agents.lead.kind:LeadKind",
    "breaker": "worker.agents.review.kind:BreakerKind",
    "polisher": "worker.agents.tuner.kind:PolisherKind",
}
"""An agent with one of these roles has a kind of its own."""


@cache
def find_kind(name: str) -> AgentKind:
    """Return the kind of agent with this name. Raise LookupError if this installation has none."""
    if not (place := (KINDS | ROLES).get(name)):
        raise LookupError(f'it has no kind of agent called "{name}"; install the same Waggle on every machine')
    kind: AgentKind = resolve_name(place)()
    return kind

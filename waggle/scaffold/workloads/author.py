"""Says who can write a workload: a model that is paid by the token, or the user's own assistant."""

from typing import NamedTuple

from evidence_board.events import Model
from worker.agents.outside.assistants.installed import Installed


class PaidModel(NamedTuple):
    model: Model
    budget: float | None


Author = PaidModel | Installed

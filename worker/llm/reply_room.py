"""Decides how many tokens a reply may have. A grant covers them all, so room is given only as the model needs it."""

from collections import deque

from evidence_board.events import Model, Tokens
from worker.llm.prices import FEWEST_OUTPUT_TOKENS, cost

USUAL = 16_000
FOR_HIGH_EFFORT = 32_000
MOST = 128_000
_SHARE_OF_BUDGET = 0.25
_REMEMBERED = 20


class ReplyRoom:
    """Holds what is true of one model for all agents. What is true of one request only never comes here."""

    def __init__(self, model: Model, budget: float | None, window: int | None) -> None:
        self._most = model.max_reply or MOST
        if budget is not None and (usd := cost(model, Tokens(output=self._most))):
            affordable = round(self._most * budget * _SHARE_OF_BUDGET / usd)
            self._most = min(self._most, max(affordable, FEWEST_OUTPUT_TOKENS))
        self._least = model.max_reply or (FOR_HIGH_EFFORT if model.effort in ("high", "xhigh", "max") else USUAL)
        self._needed: deque[int] = deque(maxlen=_REMEMBERED)
        self.window = window
        """The prompt and the reply must together fit this many tokens, if the server has said so."""

    @property
    def usual(self) -> int:
        return min(max([self._least, *self._needed]), self._most)

    def beside(self, prompt_tokens: int, wanted: int) -> int:
        """Return the room for a reply to a prompt of this size: the usual, or more if that is `wanted`."""
        room = min(max(self.usual, wanted), self._most)
        return min(room, max(self.window - prompt_tokens, FEWEST_OUTPUT_TOKENS)) if self.window else room

    def note_a_finished_reply(self, room: int, written: int, needed_more: bool) -> None:
        """Keep more room for as long as replies use it. One that never finishes thus costs the others nothing."""
        self._needed.append(room if needed_more or written > self._least else 0)

    def limit_to(self, most: int) -> None:
        """Record that the model can write no more than this."""
        self._most = min(self._most, most)

"""Defines a recorded conversation, in the one form into which every kind of trace is read."""

from dataclasses import dataclass
from statistics import median

from evidence_board.transcripts import Item, Reply
from worker.llm.tokens import tokens_in


@dataclass(frozen=True)
class Step:
    """A step holds the messages that arose since the model's last reply, and its reply to them."""

    arose: tuple[Item, ...]
    reply: Reply
    billed_input: int
    billed_output: int
    step_finished: bool = False


@dataclass(frozen=True)
class Conversation:
    steps: list[Step]
    scale: float = 1.0
    """Billed tokens for each estimated token, since tokenizers differ."""
    shared: int = 0
    """This many items after the system prompt are the swarm's shared reading."""

    @property
    def unseen(self) -> int:
        """Return the tokens that the first bill includes but the trace lacks, such as the system prompt and tools."""
        return max(self.steps[0].billed_input - tokens_in(*self.steps[0].arose), 0)


def calibrated(steps: list[Step]) -> Conversation:
    """Estimate the conversation's `scale`.

    The trace must have been recorded with its whole context in every request.
    """
    size, ratios = Conversation(steps).unseen, []
    for step in steps:
        size += tokens_in(*step.arose)
        if step.billed_input and size:
            ratios.append(step.billed_input / size)
        size += tokens_in(step.reply)
    return Conversation(steps, min(max(median(ratios or [1.0]), 0.5), 2.0))

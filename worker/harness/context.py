"""Holds the items of an agent's next request, and accounts for what each mechanism has saved."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from evidence_board.events import Price, Saving
from evidence_board.transcripts import Call, Item, Reply, Result
from worker.harness.file_uses import file_uses
from worker.llm.tokens import tokens_in
from worker.runtime.observations import ObservationStore

USUAL_WINDOW = 200_000
USUAL_PRICE = Price(input=3, output=15, cache_read=0.3, cache_write=3.75)
"""A stand-in for a price that is not known. Only its proportions steer the harness."""
PACKED = "[packed: "
"""A result that has been packed begins with this."""
RECALL_TOKENS = 60
"""Asking for a text again costs this many output tokens."""


@dataclass
class Context:
    """Holds a conversation as the model will next see it. The mechanisms edit it, and record their savings in it."""

    items: list[Item]
    observations: ObservationStore
    price: Price = USUAL_PRICE
    window: int = USUAL_WINDOW
    tool_tokens: int = 0
    head: int = 2
    """It begins with this many items that nothing may change, from the system prompt to the opening message."""
    requests: int = 0
    step_finished: bool = False
    sent: list[Item] = field(default_factory=list)
    """The items of the last request, and so what the provider may have in its cache."""
    evidence: dict[str, Call] = field(default_factory=dict)
    """The calls that gave the latest failure, profile and evaluation, whose results must stay."""

    _dropped: dict[str, str] = field(default_factory=dict)
    """The mechanism that took each file's or handle's text away, and pays if the agent reads it again."""
    _absent: Counter[str] = field(default_factory=Counter)
    _saved: dict[str, Saving] = field(default_factory=dict)

    @property
    def tokens(self) -> int:
        return self.tool_tokens + tokens_in(*self.items)

    @property
    def kept(self) -> int:
        """Return how many items at the start of the next request are unchanged from the last one."""
        pairs = enumerate(zip(self.items, self.sent, strict=False))
        return next((index for index, (now, then) in pairs if now is not then), min(len(self.items), len(self.sent)))

    @property
    def is_edited(self) -> bool:
        """Return whether the next request changes what the last one held, and does not only add to it."""
        return self.kept < len(self.sent)

    def cached_before(self, index: int) -> int:
        """Return how many items stay cached if this one changes.

        A provider keeps prefixes that were whole requests, as the head once was.
        """
        if index >= len(self.sent):
            return len(self.sent)
        head = self.head if index >= self.head else 0
        return next((place for place in range(index, 0, -1) if isinstance(self.sent[place], Reply)), head)

    def rewrite(self, mechanism: str, items: Sequence[Item]) -> None:
        """Replace the items. Credit the mechanism with the tokens removed, and charge it for the cache that is lost."""
        cached, before = self.cached_before(self.kept), self.tokens
        uncached = tokens_in(*self.items[cached:])
        self.items = list(items)
        self.spare(mechanism, before - self.tokens)
        voided = tokens_in(*self.items[self.cached_before(self.kept) :]) - uncached
        self.credit(mechanism, 0, -voided * (self.price.cache_write - self.price.cache_read) / 1e6)

    def spare(self, mechanism: str, tokens: float) -> None:
        """Record that from now on, every request is this many tokens shorter than without the mechanism."""
        self._absent[mechanism] += round(tokens)

    def spare_on_entry(self, mechanism: str, tokens: float) -> None:
        """Record the same of tokens that never entered the context, and so were not written to the cache either."""
        self.spare(mechanism, tokens)
        self.credit(mechanism, 0, tokens * (self.price.cache_write - self.price.cache_read) / 1e6)

    def note_dropped(self, mechanism: str, paths: Iterable[str]) -> None:
        """Record that the mechanism has taken away the text of these files or handles."""
        self._dropped |= dict.fromkeys(paths, mechanism)

    def charge_for_rereading(self, result: Result) -> None:
        """If the result brings back what a mechanism took away, charge that one for the request and for the text."""
        paths = [use.path for use in file_uses(result.call) if use.kind == "view" and use.path in self._dropped]
        if not paths:
            return
        mechanism = self._dropped[paths[0]]
        self._dropped = {path: name for path, name in self._dropped.items() if path not in paths or "://" in path}
        self.credit_reading(mechanism, -self.tokens)
        self.credit(mechanism, -RECALL_TOKENS, -RECALL_TOKENS * self.price.output / 1e6)
        self.spare_on_entry(mechanism, -tokens_in(result) - RECALL_TOKENS)

    def credit(self, mechanism: str, tokens: float, usd: float) -> None:
        """Add a one-off saving to the mechanism's account. A cost is a negative saving."""
        so_far = self._saved.get(mechanism, Saving(0, 0.0))
        self._saved[mechanism] = so_far + Saving(round(tokens), usd)

    def credit_reading(self, mechanism: str, tokens: float) -> None:
        """Credit the mechanism with this many tokens, at the price of reading them from the cache."""
        self.credit(mechanism, tokens, tokens * self.price.cache_read / 1e6)

    def note_request(self) -> None:
        """Record that the items have been sent, and credit each mechanism with the tokens that it kept out."""
        # Without the harness the context could not have grown past the window either.
        share = min(max(self.window - self.tokens, 0) / max(self._absent.total(), 1), 1)
        for mechanism, tokens in self._absent.items():
            self.credit_reading(mechanism, tokens * share)
        self.sent = list(self.items)
        self.requests += 1
        self.step_finished = False

    def take_savings(self) -> dict[str, Saving]:
        """Return each mechanism's savings since the last call."""
        saved, self._saved = self._saved, {}
        return saved


def as_text(items: Sequence[Item]) -> str:
    parts = []
    for item in items:
        title = f"result of {item.call.name}" if isinstance(item, Result) else type(item).__name__.lower()
        calls = [f"{call.name}({call.arguments})" for call in item.calls] if isinstance(item, Reply) else []
        parts.append("\n".join(filter(None, [f"## {title}", item.text, *calls])))
    return "\n".join(parts)

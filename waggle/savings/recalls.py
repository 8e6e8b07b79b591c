"""Finds out when a recorded action uses text that the harness had dropped from the context."""

import functools
import re
from collections.abc import Iterator, Sequence

from evidence_board.transcripts import Call, Item, Reply
from worker.llm.arguments import arguments_of
from worker.runtime.observations import page, paged_lines

_SHORTEST = 16
_PATH = re.compile(r"[\w.-]+(?:/[\w.-]+)+")
_LINE_NUMBER = re.compile(r"^(?:[\w./-]+[:-])?\s*\d+(?::[a-z]{4}\||[:\t-])")


class RecallTracker:
    """This remembers every line and path that a plain context would hold, with the latest text that contained it."""

    def __init__(self) -> None:
        self._holders: dict[str, str] = {}
        self.used = self.dropped = 0
        """These count the lines and paths that actions used, and those among them that had left the context."""

    def remember(self, item: Item) -> None:
        text = _text_of(item)
        self._holders.update(dict.fromkeys(_fragments(text), text))

    def missing(self, reply: Reply, context: Sequence[Item]) -> list[str]:
        """Return the pages that the agent would have to read back before it could make this reply's calls."""
        used = dict.fromkeys(part for call in reply.calls for text in _strings(call) for part in _fragments(text))
        wanted = [part for part in used if part in self._holders]
        visible = "\n".join(map(_text_of, context)) if wanted else ""
        dropped = [part for part in wanted if part not in visible]
        self.used, self.dropped = self.used + len(wanted), self.dropped + len(dropped)
        pages: list[str] = []
        for part in dropped:
            if not any(part in text for text in pages):
                pages.append(_page_with(self._holders[part], part))
        return pages


def _fragments(text: str) -> Iterator[str]:
    lines = (_LINE_NUMBER.sub("", line).strip() for line in text.split("\n"))
    paths = (path for line in text.split("\n") if "/" in line for path in _PATH.findall(line[:2000]))
    return (part for parts in (lines, paths) for part in parts if len(part) >= _SHORTEST)


def _page_with(text: str, part: str) -> str:
    lines, first = paged_lines(text), 1
    while shown := page(lines, first)[0]:
        if part in (found := "".join(lines[shown.start : shown.stop])):
            return found
        first = shown.stop + 1
    return text


@functools.lru_cache(maxsize=4096)
def _text_of(item: Item) -> str:
    calls = item.calls if isinstance(item, Reply) else ()
    return "\n".join([item.text, *(text for call in calls for text in _strings(call))])


def _strings(call: Call) -> Iterator[str]:
    pending = list(arguments_of(call).values())
    for value in pending:
        if isinstance(value, str):
            yield value
        elif isinstance(value, list | dict):
            pending += value.values() if isinstance(value, dict) else value

"""Finds out when a recorded action uses text that the harness had dropped from the context."""

import functools
import re
from collections.abc import Iterator, Sequence

from evidence_board.transcripts import Call, Item, Reply, Result
from worker.harness.context import PACKED
from worker.harness.file_uses import file_uses, files_shown
from worker.llm.arguments import strings_in
from worker.runtime.observations import ObservationStore, page, paged_lines

_SHORTEST = 16
_PATH = re.compile(r"[\w.-]+(?:/[\w.-]+)+")
_LINE_NUMBER = re.compile(r"^(?:[\w./-]+[:-])?\s*\d+(?::[a-z]{4}\||[:\t-])")


class RecallTracker:
    """Remembers every line and path that a plain context would hold, with the latest item that contained it."""

    def __init__(self) -> None:
        self._holders: dict[str, Item] = {}
        self._views: dict[str, Result] = {}
        self.edits = self.blind_edits = 0
        """Edits of files that had been viewed, and those among them with no text left in the context."""
        self.used = self.dropped = 0
        """Lines and paths that actions used, and those among them that had left the context."""

    def remember(self, item: Item) -> None:
        text = _text_of(item)
        for use in file_uses(item.call) if isinstance(item, Result) else ():
            if use.kind == "view" and isinstance(item, Result):
                self._views[use.path] = item
            elif use.kind == "write":
                self._views.pop(use.path, None)
        self._holders.update(dict.fromkeys(_fragments(text), item))

    def missing(self, reply: Reply, context: Sequence[Item]) -> list[Result]:
        """Return the reads that the agent would have to make before it could make this reply's calls."""
        used = dict.fromkeys(part for call in reply.calls for text in strings_in(call) for part in _fragments(text))
        wanted = [part for part in used if part in self._holders]
        visible = "\n".join(map(_text_of, context)) if wanted else ""
        dropped = [part for part in wanted if part not in visible]
        self.used, self.dropped = self.used + len(wanted), self.dropped + len(dropped)
        pages: list[Result] = []
        for part in dropped:
            if not any(part in each.text for each in pages):
                pages.append(_read_again(self._holders[part], part))
        # An edit by anchor or by line number quotes nothing, but needs the file's text all the same.
        for path in {use.path for call in reply.calls for use in file_uses(call) if use.kind == "edit"} & {
            *self._views
        }:
            self.edits += 1
            if not any(_shows(item, path) for item in context):
                self.blind_edits += 1
                pages += [] if path in files_shown(pages) else [self._views[path]]
        return pages


def _shows(item: Item, path: str) -> bool:
    is_whole = isinstance(item, Result) and not item.text.startswith(PACKED)
    return is_whole and path in files_shown([item])


def _fragments(text: str) -> Iterator[str]:
    lines = (_LINE_NUMBER.sub("", line).strip() for line in text.split("\n"))
    paths = (path for line in text.split("\n") if "/" in line for path in _PATH.findall(line[:2000]))
    return (part for parts in (lines, paths) for part in parts if len(part) >= _SHORTEST)


def _read_again(item: Item, part: str) -> Result:
    """Return the result of viewing the file again, if the item is a view, and else of reading its handle."""
    if isinstance(item, Result) and files_shown([item]):
        return item
    text = _page_with(_text_of(item), part)
    return Result(Call("recall", "read", f'{{"path":"{ObservationStore.handle(text)}"}}'), text)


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
    return "\n".join([item.text, *(text for call in calls for text in strings_in(call))])

"""Matches stream rules, whose patterns stop a reply while it is being written."""

import re
from collections.abc import Sequence

import regex

from evidence_board.events import StreamRule

WINDOW = 2000
"""A match may span any number of chunks, but no more than this many characters."""
_SEARCH_SECONDS = 0.05
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|([^u]))")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r"}


class RuleMatcher:
    """Matches the rules against one reply, as its chunks arrive."""

    def __init__(self, rules: Sequence[StreamRule]) -> None:
        self._rules = {rule: regex.compile(rule.pattern, regex.MULTILINE) for rule in rules}
        self._texts: dict[int, str] = {}
        self._half_escapes: dict[int, str] = {}

    def feed(self, part: int, chunk: str, is_json: bool) -> StreamRule | None:
        """Add a chunk to one part of the reply, and return the rule that now matches, if any.

        A tool call's arguments are matched as the tool would get them, without JSON's escapes.
        """
        text = self._texts.get(part, "")
        start = min(len(text), 1) if len(text) > WINDOW else 0  # So that ^ does not match where the window begins.
        self._texts[part] = text = text[-WINDOW - 1 :] + (self._unescape(part, chunk) if is_json else chunk)
        for rule, pattern in list(self._rules.items()):
            try:
                if pattern.search(text, start, timeout=_SEARCH_SECONDS):
                    return rule
            except TimeoutError:
                del self._rules[rule]  # It would hold up every agent of the host.
        return None

    def _unescape(self, part: int, chunk: str) -> str:
        chunk = self._half_escapes.pop(part, "") + chunk
        whole = max((match.end() for match in _ESCAPE.finditer(chunk)), default=0)
        if (half := chunk.find("\\", max(whole, len(chunk) - 5))) >= 0:
            chunk, self._half_escapes[part] = chunk[:half], chunk[half:]
        return _ESCAPE.sub(lambda m: chr(int(m[1], 16)) if m[1] else _ESCAPED.get(m[2], m[2]), chunk)

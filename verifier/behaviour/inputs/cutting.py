"""Cuts an input down to a few lines or records, in several ways, of which the program may accept one."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import islice

from verifier.behaviour.inputs.answers import Input

RECORD = 8
"""A binary file is cut only at multiples of this many bytes, which keeps its numbers whole."""
_LINES = 12
_BYTES = 1024
_ITEMS = 3
"""Of each list in JSON: a first, a middle and a last."""
_KEYS = 16
"""An object with more keys than this is a table, and one with fewer a record that may need them all."""
_FILES = 6
_LARGEST = 2**13
"""A witness holds its files, and must fit in an event."""
_LARGEST_JSON = 2**25
"""Parsing more would take seconds, and gigabytes."""
_CONTROL = re.compile(rb"[\x00-\x06\x0e-\x1a]")


def is_binary(content: bytes) -> bool:
    return _CONTROL.search(content, 0, _LARGEST) is not None


def cuts_of(source: Input) -> Iterator[Input]:
    """Yield small inputs, the likeliest first: all of the files cut down, and then one at a time beside the rest."""
    largest_first = sorted(source.files, key=lambda name: -len(source.files[name]))
    groups = [(list(source.files)[:_FILES], source.has_the_rest)]
    if len(source.files) > 1:
        groups += [([name], True) for name in largest_first[:_FILES]]
    seen = []
    for names, has_the_rest in groups:
        for way in _WAYS:
            files = {name: _cut(source.files[name], way) for name in names}
            cut = Input(source.case, files, has_the_rest)
            if cut not in seen and sum(map(len, files.values())) <= _LARGEST:
                seen.append(cut)
                yield cut


def _cut(content: bytes, way: Callable[[bytes], bytes | None]) -> bytes:
    if is_binary(content):
        return content if way is _whole else content[: _BYTES // 4]
    return way(content) or _head(content)


def _head(content: bytes, lines: int = _LINES) -> bytes:
    if len(content) <= _BYTES and content.count(b"\n") <= lines:
        return content
    if whole_lines := re.match(rb"(?:.*\n){1,%d}" % lines, content[:_BYTES]):
        return whole_lines[0]
    words = re.sub(rb"(?<=\w)[\s,;]+[^\s,;]*\Z", b"", content[: _BYTES // 4])
    return words.decode(errors="ignore").encode() + (b"\n" if content.endswith(b"\n") else b"")


def _by_its_format(content: bytes) -> bytes | None:
    return _json(content) or _counted(content)


def _json(content: bytes) -> bytes | None:
    def trimmed(value: object, items: int) -> object:
        if isinstance(value, dict):
            kept = islice(value.items(), _KEYS if len(value) <= _KEYS else items)
            return {key: trimmed(each, items) for key, each in kept}
        if isinstance(value, list):
            return [trimmed(each, items) for each in value[:items]]
        return value[:80] if isinstance(value, str) else value

    if not _BYTES < len(content) <= _LARGEST_JSON:
        return None
    try:
        value, indent = json.loads(content), 1 if b"\n" in content.strip() else None
        cuts = [json.dumps(trimmed(value, items), indent=indent).encode() + b"\n" for items in (_ITEMS, 1)]
    except (ValueError, RecursionError):
        return None
    return cuts[0] if len(cuts[0]) <= _LARGEST else cuts[1]


def _counted(content: bytes) -> bytes | None:
    """Keep a first line true that says how many lines or words follow."""
    first, _, rest = content.partition(b"\n")
    if not re.fullmatch(rb"[\d \r]{1,40}", first):
        return None
    numbers, kept = first.split(), _head(rest)
    for count in (lambda text: text.count(b"\n"), lambda text: len(text.split())):
        if (whole := b"%d" % count(rest)) in numbers:
            return b" ".join(b"%d" % count(kept) if each == whole else each for each in numbers) + b"\n" + kept
    return None


def _paragraphs(content: bytes) -> bytes | None:
    return content[: content.rfind(b"\n\n", 0, _BYTES) + 1]


def _both_ends(content: bytes) -> bytes | None:
    """Keep the last line, which may close what the first has opened, and those that are nested as the second is."""
    lines = content[: _LARGEST // 2].splitlines(keepends=True)[:-1]
    last = content[content.rfind(b"\n", 0, -1) + 1 :]
    ends = [place for place, line in enumerate(lines) if place > 2 and line[:4] == lines[2][:4]]
    return b"".join(lines[: ends[min(_ITEMS, len(ends) - 1)]]) + last if ends else None


def _smaller_numbers(content: bytes) -> bytes | None:
    """A short file that takes long says how much work to do."""
    return re.sub(rb"(?<![\w.])(\d\d)\d+\b", rb"\1", _head(content))


def _whole(content: bytes) -> bytes:
    return content


_WAYS = (_by_its_format, _paragraphs, _both_ends, _smaller_numbers, _whole)

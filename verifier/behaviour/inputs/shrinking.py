"""Takes away from an input whatever the difference does not need."""

import re
from collections.abc import Awaitable, Callable

from verifier.behaviour.inputs.answers import Input
from verifier.behaviour.inputs.cutting import RECORD

_OF_TEXT = (rb"[^\n]*\n|[^\n]+", rb"\s*\S+|\s+", rb"(?s:.)[\x80-\xbf]{0,3}")
"""Lines, words, and then characters."""
_OF_BINARY = (rb"(?s:.){1,%d}" % RECORD,)


async def shrink(given: Input, still_differs: Callable[[Input], Awaitable[bool]], steps: int, binary: bool) -> Input:
    """Ask at most `steps` times. `binary` says what the files were before they were varied."""
    tried: set[int] = set()

    async def holds(smaller: Input) -> bool:
        if len(tried) >= steps or (key := hash(tuple(smaller.files.items()))) in tried:
            return False
        tried.add(key)
        return await still_differs(smaller)

    for pattern in _OF_BINARY if binary else _OF_TEXT:
        for name in given.files:
            parts = re.findall(pattern, given.files[name])
            size = len(parts)
            while size and len(tried) < steps:
                start = 0
                while start < len(parts) and len(tried) < steps:
                    if start and parts[start : start + size] == parts[start - size : start]:
                        start += size  # Taking out its twin has just failed.
                        continue
                    rest = parts[:start] + parts[start + size :]
                    if await holds(smaller := given.with_file(name, b"".join(rest))):
                        given, parts = smaller, rest
                    else:
                        start += size
                size = min((size + 1) // 2, len(parts)) if size > 1 else 0
    return given

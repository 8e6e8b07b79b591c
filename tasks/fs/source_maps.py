"""Finds the sources that built JavaScript was made from, by its source maps."""

import base64
import json
import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from tasks.errors import RefusedFile
from tasks.fs.folders import read_regular

_LARGEST = 2**26
_COMMENT = re.compile(rb"^//# sourceMappingURL=(\S+)", re.MULTILINE)


def sources_behind(root: Path, names: Iterable[str]) -> set[str]:
    """Return their paths in `root`. A candidate wrote these files, so nothing outside it is read."""
    found = set[str]()
    for name in (name for name in names if name.endswith((".js", ".mjs", ".cjs"))):
        with suppress(RefusedFile, ValueError, TypeError, LookupError, AttributeError, RecursionError):
            found |= _sources_of(root.resolve(), name)
    return found


def _sources_of(root: Path, name: str) -> set[str]:
    address = _COMMENT.findall(_read(root, name))[-1].decode()
    if address.startswith("data:"):
        text = base64.b64decode(address.partition(",")[2])
    else:
        name = posixpath.normpath(posixpath.join(posixpath.dirname(name), unquote(address)))
        text = _read(root, name)
    source_map = json.loads(text)
    folder = posixpath.join(posixpath.dirname(name), source_map.get("sourceRoot") or "")
    return {posixpath.normpath(posixpath.join(folder, source)) for source in source_map["sources"]}


def _read(root: Path, name: str) -> bytes:
    if not (path := (root / name).resolve()).is_relative_to(root):
        raise RefusedFile(f"{name!r} leads out of the workspace")
    return read_regular(path, name, _LARGEST, exactly=True)[0]

"""Finds the folders of a repository that a Python environment imports in place, as after `pip install -e`."""

import re
from collections.abc import Iterable
from pathlib import Path

from tasks.fs.places import from_top

_MAPPING = re.compile(r"^MAPPING\b.*", re.MULTILINE)
"""In the finder that setuptools writes, the line that gives each package's own path."""


def installed_in_place(prefixes: Iterable[Path], top: Path) -> list[str]:
    """Return their paths from the top. The sandbox hides the originals, so Python must be sent to the copies."""
    paths = []
    for packages in (folder for prefix in prefixes for folder in sorted(prefix.glob("lib*/python*/*-packages"))):
        for file in sorted(packages.glob("*.pth")):
            paths += [Path(line) for line in _text(file).splitlines() if line.startswith("/")]
        for file in sorted(packages.glob("__editable___*_finder.py")):
            paths += [
                Path(path).parent for line in _MAPPING.findall(_text(file)) for path in re.findall("'(/.*?)'", line)
            ]
    inside = (path.resolve().relative_to(top) for path in paths if path.resolve().is_relative_to(top))
    return list(dict.fromkeys(from_top("", str(path)) for path in inside))


def _text(file: Path) -> str:
    return file.read_text(errors="replace") if file.is_file() else ""

"""What one run of a task's command leaves behind."""

import hashlib
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from tasks.errors import RefusedFile
from tasks.files import require_regular, walk
from tasks.sandbox.messages import Exit
from tasks.units import show_size

MAX_OUTPUT = 256 * 2**20
_SHOWN = 60


@dataclass(frozen=True)
class Product:
    """Nothing that could change it is still alive."""

    output: Path
    stdout: Path
    end: Exit
    digest: str


def inspect(output: Path, stdout: Path) -> str:
    """Refuse an output that a judge could follow elsewhere, block on or drown in. Returns its hash."""
    entries = list(walk(output))
    if sum(status.st_size for _, status in entries) > MAX_OUTPUT:
        raise RefusedFile(f"the files add up to more than {show_size(MAX_OUTPUT)}")
    digest = hashlib.sha256(hashlib.sha256(stdout.read_bytes()).digest())
    for name, status in entries:
        require_regular(name, status)
        if not status.st_mode & 0o400:
            raise RefusedFile(f"{name!r} cannot be read")
        with open(output / name, "rb") as file:
            digest.update(ascii(name).encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def difference(product: Product, baseline: Product) -> str:
    """The first one."""
    ours, theirs = (each.stdout.read_bytes().splitlines(keepends=True) for each in (product, baseline))
    for number, (line, wanted) in enumerate(zip_longest(ours, theirs, fillvalue=b""), start=1):
        if line != wanted:
            shared = next((place for place, pair in enumerate(zip_longest(line, wanted)) if pair[0] != pair[1]), 0)
            start = max(shared - _SHOWN // 2, 0)
            now, then = (text[start : start + _SHOWN].decode(errors="replace") for text in (line, wanted))
            return f"line {number} has {now!r} instead of {then!r}"
    return "the files in $WAGGLE_OUTPUT differ"

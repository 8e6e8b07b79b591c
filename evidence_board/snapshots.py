"""Names sets of files by their content. A snapshot is a manifest of file hashes, and is named by its own hash."""

import hashlib
from collections.abc import Mapping

import msgspec

from evidence_board.errors import CorruptData

Files = Mapping[str, tuple[bytes, bool]]
"""Maps each relative path to the file's content and whether it is executable."""


class ManifestEntry(msgspec.Struct, frozen=True):
    """One file's entry in a snapshot's manifest."""

    sha256: str
    executable: bool


def name_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def checked(name: str, content: bytes) -> bytes:
    """Return the content, or raise `CorruptData` if its hash is not its name."""
    if name_of(content) != name:
        raise CorruptData(f"object {name} does not match its name")
    return content


def pack(files: Files) -> tuple[str, dict[str, bytes]]:
    """Return the snapshot's name, and its objects by name, with the manifest last."""
    listing = {
        path: ManifestEntry(name_of(content), executable) for path, (content, executable) in sorted(files.items())
    }
    manifest = msgspec.json.encode({"files": listing})
    objects = {listed.sha256: files[path][0] for path, listed in listing.items()}
    return name_of(manifest), {**objects, name_of(manifest): manifest}


class _Manifest(msgspec.Struct):
    files: dict[str, ManifestEntry]


def listing(name: str, manifest: bytes) -> dict[str, ManifestEntry]:
    """Return the files that a manifest lists. Raise `CorruptData` if it is malformed or a path leaves the workspace."""
    try:
        files = msgspec.json.decode(manifest, type=_Manifest).files
    except ValueError:
        raise CorruptData(f"object {name} is not a snapshot") from None
    for path in files:
        if {"", ".", ".."} & set(path.split("/")) or "\0" in path:
            raise CorruptData(f"snapshot {name} holds {path!r}, which is not a path inside the workspace")
    return files

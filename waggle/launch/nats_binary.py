"""Finds the nats-server program, or fetches it without root."""

import hashlib
import io
import os
import platform
import re
import shutil
import subprocess
import tarfile
import urllib.request
from http.client import HTTPException
from pathlib import Path

from evidence_board.nats.connect import OLDEST_SERVER
from tasks.fs.folders import scratch
from waggle.config.user_folder import cache_folder
from waggle.console import note
from waggle.errors import BadInput

RELEASE = "v2.14.5"
RELEASES = "https://github.com/nats-io/nats-server/releases/download"
HOW_TO_INSTALL = (
    "install nats-server 2.9.10 or later (`apt install nats-server`, or from nats.io/download), "
    "or set WAGGLE_NATS_SERVER to its path"
)

_NAME = "nats-server"


def cached() -> Path:
    """Return the path at which a fetched nats-server is kept."""
    return cache_folder() / _NAME


def version_of(program: Path) -> tuple[int, ...]:
    """Return the program's version, or an empty tuple if it is not a nats-server."""
    try:
        printed = subprocess.run(
            [program, "--version"], capture_output=True, timeout=10, stdin=subprocess.DEVNULL
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ()
    match = re.search(rb"nats-server\D*(\d+)\.(\d+)\.(\d+)", printed)
    return tuple(map(int, match.groups())) if match else ()


def may_face_a_network(version: tuple[int, ...]) -> bool:
    """Return whether this version has the security fixes that were published up to June 2026."""
    return version >= (2, 14, 3) or (2, 12, 12) <= version < (2, 13)


def find(setting: str | None) -> Path | None:
    if setting:
        program = Path(shutil.which(os.path.expanduser(setting)) or setting).absolute()
        if version_of(program) < OLDEST_SERVER:
            raise BadInput(f"the setting nats_server names {setting}, which is not a usable server; {HOW_TO_INSTALL}.")
        return program
    places = (Path(place) for place in (shutil.which(_NAME), f"/usr/sbin/{_NAME}", cached()) if place)
    return next((program for program in places if version_of(program) >= OLDEST_SERVER), None)


def find_or_fetch(setting: str | None) -> Path:
    if program := find(setting):
        return program
    note(f"Fetching nats-server into {cached().parent} (once).")
    cached().parent.mkdir(parents=True, exist_ok=True)
    failures = []
    for source, fetch in (("Debian's package", from_debian), ("the makers' release", from_release)):
        with scratch(cached().parent) as folder:
            try:
                program = fetch(folder)
                if version_of(program) < OLDEST_SERVER:
                    raise ValueError("too old, or not for this machine")
                return program.replace(cached())
            except (OSError, ValueError, subprocess.SubprocessError, tarfile.TarError, HTTPException) as problem:
                failures.append(f"{source}: {problem}")
    raise BadInput(f"there is no nats-server, and none could be fetched ({'; '.join(failures)}); {HOW_TO_INSTALL}.")


def from_debian(folder: Path) -> Path:
    """Fetch the program from Debian's package.

    apt checks the package against its signed index. If the machine has no index, a private one is fetched.
    """
    (folder / "lists" / "partial").mkdir(parents=True)
    private = ["-o", f"Dir::State::Lists={folder / 'lists'}", "-o", f"Dir::Cache={folder}"]

    def succeeds(*command: str | Path) -> bool:
        return subprocess.run(command, cwd=folder, capture_output=True, timeout=180).returncode == 0

    if not succeeds("apt-get", "download", _NAME):
        succeeds("apt-get", *private, "update")
        if not succeeds("apt-get", *private, "download", _NAME):
            raise ValueError("apt-get cannot download it")
    for package in folder.glob("*.deb"):
        succeeds("dpkg-deb", "--extract", package, "files")
    for program in folder.glob(f"files/usr/*bin/{_NAME}"):
        return program
    raise ValueError("the package does not hold the program")


def from_release(folder: Path, releases: str = RELEASES) -> Path:
    """Fetch the program from its GitHub release, and check it against the release's checksums."""
    machine = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
    stem = f"{_NAME}-{RELEASE}-{platform.system().lower()}-{machine}"

    def download(name: str) -> bytes:
        with urllib.request.urlopen(f"{releases}/{RELEASE}/{name}", timeout=30) as response:
            return bytes(response.read())

    checksums = [line.split() for line in download("SHA256SUMS").decode().splitlines()]
    archive = download(f"{stem}.tar.gz")
    if [hashlib.sha256(archive).hexdigest(), f"{stem}.tar.gz"] not in checksums:
        raise ValueError("the download does not match its checksum")
    with tarfile.open(fileobj=io.BytesIO(archive)) as members:
        for member in members:
            if Path(member.name).name == _NAME and (content := members.extractfile(member)):
                (folder / _NAME).write_bytes(content.read())
                (folder / _NAME).chmod(0o755)
                return folder / _NAME
    raise ValueError("the archive does not hold the program")

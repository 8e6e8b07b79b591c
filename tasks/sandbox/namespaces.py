"""Confines a command in a machine of its own, made of unprivileged namespaces. Landlock and seccomp lie underneath."""

import functools
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from tasks.sandbox.base import Allowed, Sandbox, Unavailable
from tasks.sandbox.launcher import kernel, landlock, namespaces
from tasks.sandbox.launcher.messages import Confinement, Launch, Mount
from tasks.sandbox.launcher_pool import SandboxError, open_launcher

_MOST_LINKS = 40
_SETTINGS = {
    "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "user.max_user_namespaces": ("0", "15000"),
}
"""Each of these forbids namespaces with its first value, and allows them with its second."""


@dataclass(frozen=True)
class NamespaceSandbox(Sandbox):
    name = "landlock+namespaces"
    is_a_machine = True

    landlock_abi: int

    @classmethod
    async def probe(cls) -> Self:
        if not kernel.SUPPORTED:
            raise Unavailable("it needs Linux on x86-64 or ARM64")
        abi = cls._landlock_abi()
        parts = ["namespaces", abi and f"Landlock (ABI {abi})", "seccomp and resource limits"]
        sandbox = cls(", ".join(part for part in parts if part), abi)
        nothing = Launch(":", "/", {}, os.devnull, os.devnull, timeout=10)
        allowed = Allowed(["/bin", "/lib", "/lib64", "/usr", "/nix/store", "/bin/sh"], [os.devnull])
        try:
            async with open_launcher() as launcher:
                await launcher.run(sandbox.confine(nothing, allowed))
        except SandboxError as problem:
            raise Unavailable(f"namespaces are not allowed here; {_cure(str(problem))}") from None
        return sandbox

    @staticmethod
    def _landlock_abi() -> int:
        # The first version refuses every move between folders, which rustc needs.
        with suppress(OSError):
            if (abi := landlock.abi()) > 1:
                return abi
        raise Unavailable("")

    def confine(self, launch: Launch, allowed: Allowed) -> Launch:
        def inside(text: str) -> str:
            for path, fixed in allowed.fixed_paths.items():
                text = text.replace(path, fixed)
            return text

        # A command has no terminal, so /dev/tty only leads to one that it has made.
        allowed = allowed._replace(writable=[*allowed.writable, "/dev/tty"])
        # All that can be seen inside may be read, and Landlock still closes the host's root.
        writable = [*map(inside, allowed.writable), *namespaces.WRITABLE]
        mounts = _mounts(allowed, launch.env.get("PATH", ""))
        confinement = Confinement(["/"], writable, self.landlock_abi, allowed.network, mounts)
        env = {name: inside(value) for name, value in launch.env.items()}
        return launch._replace(cwd=inside(launch.cwd), env=env, confinement=confinement)


class NamespacesAlone(NamespaceSandbox):
    """For a kernel that has no Landlock, or only its first version."""

    name = "namespaces"

    @staticmethod
    def _landlock_abi() -> int:
        return 0


class _Resolved(NamedTuple):
    path: str
    mode: int
    links: dict[str, str]
    """The links that lie on the way to the path."""


def _mounts(allowed: Allowed, search_path: str) -> list[tuple[str, str, Mount]]:
    readable = [found for found in map(_resolve, allowed.readable) if found and found.path.split("/")[1] != "proc"]
    writable = [found for found in map(_resolve, allowed.writable) if found]
    folders = tuple(f"{found.path}/" for found in readable if stat.S_ISDIR(found.mode))
    mounts: dict[str, tuple[str, Mount]] = {}
    for path, mode, _ in readable:
        if not path.startswith(folders):
            mounts[path] = path, "folder" if stat.S_ISDIR(mode) else "file"
    for path, mode, _ in writable:
        # A device can be written through a read-only mount, which keeps its mode and dates as they are.
        kind: Mount = "writable folder" if stat.S_ISDIR(mode) else "file" if stat.S_ISCHR(mode) else "writable file"
        mounts[allowed.fixed_paths.get(path, path)] = path, kind
    mounts |= {path: (os.devnull, "file") for path in allowed.channels}
    searched = [each.path for each in map(_resolve, search_path.split(":")) if each]
    programs = [each for folder in searched if not f"{folder}/".startswith(folders) for each in _links_in(folder)]
    programs = [each for each in programs if each.path in mounts or each.path.startswith(folders)]
    for found in (*readable, *writable, *programs):
        mounts |= {path: (text, "link") for path, text in found.links.items() if not path.startswith(folders)}
    return [(source, target, kind) for target, (source, kind) in sorted(mounts.items())]


@functools.lru_cache(maxsize=1024)
def _resolve(path: str) -> _Resolved | None:
    """Follow an absolute path as the kernel does. Return None if it leads nowhere."""
    real, parts, links, followed = "/", path.split("/"), {}, 0
    try:
        while parts and path.startswith("/") and followed < _MOST_LINKS:
            real = os.path.normpath(os.path.join(real, parts.pop(0)))
            if os.path.islink(real):
                text = links[real] = os.readlink(real)
                real, parts = "/" if text.startswith("/") else os.path.dirname(real), [*text.split("/"), *parts]
                followed += 1
        return None if parts else _Resolved(real, os.stat(real).st_mode, links)
    except OSError:
        return None


@functools.lru_cache(maxsize=64)
def _links_in(folder: str) -> list[_Resolved]:
    """A folder on PATH need not be readable, if it only holds links to programs that are."""

    def links() -> Iterator[str]:
        with suppress(OSError), os.scandir(folder) as entries:
            yield from (entry.path for entry in entries if entry.is_symlink())

    return list(filter(None, map(_resolve, links())))


def _cure(problem: str) -> str:
    if os.path.exists("/.dockerenv") or os.path.exists("/run/.containerenv"):
        return "give the container the security options of compose.namespaces.yaml"
    for name, (forbids, allows) in _SETTINGS.items():
        with suppress(OSError):
            if Path("/proc/sys", *name.split(".")).read_text().strip() == forbids:
                return f"allow them with `sudo sysctl {name}={allows}`"
    return f"they need Linux 5.12 or later, and the right to make user namespaces ({problem})"

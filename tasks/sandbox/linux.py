"""Confines commands with Landlock and seccomp, which need no privileges. The launcher applies both."""

import os
from dataclasses import dataclass
from typing import Self

from tasks.sandbox.base import Allowed, Sandbox, Unavailable
from tasks.sandbox.launcher import kernel, landlock
from tasks.sandbox.launcher.messages import Confinement, Launch
from tasks.sandbox.launcher_pool import SandboxError, open_launcher


@dataclass(frozen=True)
class LinuxSandbox(Sandbox):
    name = "landlock"

    landlock_abi: int

    @classmethod
    async def probe(cls) -> Self:
        if not kernel.SUPPORTED:
            raise Unavailable("it needs Linux on x86-64 or ARM64")
        try:
            abi = landlock.abi()
        except OSError as problem:
            raise Unavailable(f"Landlock is not available ({problem.strerror}); it needs Linux 5.13 or later") from None
        sandbox = cls(f"Landlock (ABI {abi}), seccomp, resource limits and a subreaper", abi)
        nothing = Launch(":", "/", {}, os.devnull, os.devnull, timeout=10)
        try:
            async with open_launcher() as launcher:
                await launcher.run(sandbox.confine(nothing, Allowed(["/"], [])))
        except SandboxError as problem:
            raise Unavailable(str(problem)) from None
        return sandbox

    def confine(self, launch: Launch, allowed: Allowed) -> Launch:
        confinement = Confinement(allowed.readable, allowed.writable, self.landlock_abi, allowed.network)
        return launch._replace(confinement=confinement)

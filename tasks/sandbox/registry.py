"""Lists the sandboxes, and finds the best one that works on this machine."""

from dataclasses import replace
from pkgutil import resolve_name

from tasks.sandbox.base import NO_SANDBOX, NoSandbox, Sandbox, Unavailable

SANDBOXES = [
    "tasks.sandbox.namespaces:NamespaceSandbox",
    "tasks.sandbox.namespaces:NamespacesAlone",
    "tasks.sandbox.linux:LinuxSandbox",
]
"""The first of these that works is used."""


async def find_sandbox(wanted: str = "auto") -> Sandbox:
    """Return the sandbox of this name, or the first that works, or else a `NoSandbox` whose detail says why."""
    if wanted == NO_SANDBOX.name:
        return NO_SANDBOX
    reasons: dict[str, None] = {}
    for name in SANDBOXES:
        candidate: type[Sandbox] = resolve_name(name)
        if wanted not in ("auto", candidate.name):
            continue
        try:
            found = await candidate.probe()
        except Unavailable as problem:
            reasons[str(problem)] = None
        else:
            return replace(found, shortfall="; ".join(filter(None, reasons)))
    return NoSandbox("; ".join(filter(None, reasons)))

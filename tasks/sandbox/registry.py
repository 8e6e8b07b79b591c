"""Lists the sandboxes, and finds the best one that works on this machine."""

from pkgutil import resolve_name

from tasks.sandbox.base import NoSandbox, Sandbox, Unavailable

SANDBOXES = [
    "tasks.sandbox.linux:LinuxSandbox",
]
"""The first of these that works is used."""


async def find_sandbox() -> Sandbox:
    """Return the first sandbox that works, or else a `NoSandbox` whose detail says why none does."""
    reasons = []
    for name in SANDBOXES:
        candidate: type[Sandbox] = resolve_name(name)
        try:
            return await candidate.probe()
        except Unavailable as problem:
            reasons.append(str(problem))
    return NoSandbox("; ".join(reasons))

"""Makes the `waggle` command believe that it runs on macOS or Windows, and takes away what Windows lacks."""

from tests.support.toy import write

SITE = """
import builtins, ctypes, platform, sys
platform.system = lambda: {system!r}
ours = ("waggle", "coordinator", "worker", "verifier", "tasks", "evidence_board")
def is_ours(): return sys._getframe(2).f_globals.get("__name__", "").partition(".")[0] in ours
def guarded(name, *more, real=builtins.__import__, **named):
    if name in ("fcntl", "resource", "termios", "pwd") and {system!r} == "Windows" and is_ours():
        raise ModuleNotFoundError(name)
    return real(name, *more, **named)
builtins.__import__ = guarded
def no_libc(self, *more, real=ctypes.CDLL.__init__, **named):
    assert not is_ours(), "there is no Linux libc"
    real(self, *more, **named)
ctypes.CDLL.__init__ = no_libc
"""


def as_on(system, folder):
    """The variables for a call of the command."""
    return {"PYTHONPATH": str(write(folder / system, {"sitecustomize.py": SITE.format(system=system)}))}

"""Runs a trusted Python script in a fork of the launcher, as a new interpreter would, but with no start to wait for."""

import atexit
import ctypes
import os
import signal
import sys
import traceback
from types import ModuleType
from typing import NoReturn

# Judges commonly import these. None has state that would make two runs alike; `random` reseeds in a fork.
_WARM = ("json", "math", "pathlib", "random", "re", "struct", "fractions", "hashlib", "itertools")
_kept: list[object] = []
"""Keeps the launcher's modules alive. They are hidden from the script, but their code is still running."""


def warm_up() -> None:
    """Import the common modules once, so that every fork already has them."""
    for name in _WARM:
        __import__(name)


def fits(cwd: str, script: str, env: dict[str, str]) -> bool:
    """Return whether the script can run in a fork.

    It cannot if a module that is loaded here would hide one of its own.
    """
    loaded = {*sys.modules, "sitecustomize", "usercustomize"} - {"tasks"}
    for folder in _imports(cwd, script, env):
        if os.path.isdir(folder) and any(name.partition(".")[0] in loaded for name in os.listdir(folder)):
            return False
    return os.path.isfile(os.path.join(cwd, script))


def become(arguments: list[str], env: dict[str, str]) -> NoReturn:
    """Turn this fork into what a new interpreter would be, run the script, and exit."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_IGN)
    os.closerange(3, 1024)
    os.environ.clear()
    os.environ.update(env, PWD=os.getcwd())
    for name in [name for name in sys.modules if name.partition(".")[0] == "tasks"]:
        _kept.append(sys.modules.pop(name))
    sys.argv, sys.path[:] = arguments, [*_imports(os.getcwd(), arguments[0], env), *sys.path[:-1]]
    sys.stdin = open(0, closefd=False, encoding="utf-8")  # noqa: SIM115 - the launcher's has its next request
    sys.stdout = sys.__stdout__ = open(1, "w", closefd=False, encoding="utf-8")  # type: ignore[misc] # noqa: SIM115
    status = 1

    def leave() -> NoReturn:
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        except (OSError, ValueError):
            pass
        os._exit(status)

    # Python's own ending waits for the script's threads, and calls its exit handlers. This handler is called last, and
    # skips the slow rest. Raising SystemExit instead would unwind the launcher's stack, and release its locks.
    atexit.register(leave)
    try:
        status = _run(os.path.abspath(arguments[0]))
    finally:
        ctypes.pythonapi.Py_Exit(status)
    raise AssertionError("Py_Exit does not return")


def _run(script: str) -> int:
    _kept.append(sys.modules["__main__"])
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__ = script
    try:
        with open(script, "rb") as file:
            code = compile(file.read(), script, "exec", dont_inherit=True)
        exec(code, vars(main))
    except SystemExit as end:
        if end.code is None or isinstance(end.code, int):
            return (end.code or 0) & 0xFF
        print(end.code, file=sys.stderr)
        return 1
    except BaseException as problem:
        frames = problem.__traceback__
        traceback.print_exception(type(problem), problem, frames.tb_next if frames else None)
        return 1
    return 0


def _imports(cwd: str, script: str, env: dict[str, str]) -> list[str]:
    return [os.path.dirname(os.path.join(cwd, script)), *filter(None, env.get("PYTHONPATH", "").split(":"))]

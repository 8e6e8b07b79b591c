"""Starts Waggle's processes as forks of the test's process, which has imported their code already.

A new interpreter takes longer to import Waggle than most commands take to run. A fork is a process all the same, with
its own id, variables, streams, signals and exit status. It differs in what /proc shows as its command line and its
environment, and in that nothing acts on the interpreter's start, such as PYTHONPATH.
"""

import contextvars
import faulthandler
import functools
import gc
import importlib
import logging
import os
import pkgutil
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
import warnings

import waggle.commands

MODULE = [sys.executable, "-P", "-m"]
PACKAGES = ("waggle.", "coordinator.", "worker.", "verifier.", "tasks.", "evidence_board.")
IMPORTED_LATE = (
    "waggle.cli",
    "waggle.web.dashboard",
    "verifier.service.main",
    "worker.host",
    "worker.agents.model.loop",
    "worker.agents.tuner.loop",
    "worker.llm.providers.chat_completions",
    "openai.resources.chat",
    "genai_prices.data",
    "scipy.special",
)


@functools.cache
def preload():
    commands = pkgutil.iter_modules(waggle.commands.__path__, "waggle.commands.")
    for name in (*IMPORTED_LATE, *(command.name for command in commands)):
        importlib.import_module(name)


class Fork(subprocess.Popen):
    """A Popen that forks for `python -P -m waggle...`, and starts any other program as usual."""

    def __init__(self, command, **options):
        if isinstance(command, list) and command[:3] == MODULE:
            preload()
            # Popen has set up the streams, the folder and the session when it calls this, and it never returns.
            options["preexec_fn"] = functools.partial(_become, [*map(str, command[3:])], dict(options))
        super().__init__(command, **options)


def _become(arguments, options):
    status = 1
    try:
        gc.freeze()  # The collector would touch, and so copy, all of the test's memory.
        if options.get("preexec_fn"):
            options["preexec_fn"]()
        _let_go_of_descriptors(options.get("pass_fds", ()))
        _forget_the_test(dict(options.get("env") or os.environ))
        sys.argv = arguments
        contextvars.Context().run(runpy.run_module, arguments[0], run_name="__main__")
        status = 0
    except SystemExit as end:
        status = end.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            os._exit(status)


def _let_go_of_descriptors(kept):
    """They are not closed, because objects of the test's still know their numbers, which new files would get."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in {*map(int, os.listdir("/proc/self/fd"))} - {0, 1, 2, nothing, *kept}:
        os.dup2(nothing, descriptor, inheritable=False)
    # A module may have taken hold of pytest's streams while it was imported.
    for descriptor, captured in ((1, sys.stdout), (2, sys.stderr)):
        if captured.fileno() != descriptor:
            os.dup2(descriptor, captured.fileno(), inheritable=False)


def _forget_the_test(env):
    """Put back what a new interpreter would have."""
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    for module in [module for name, module in sys.modules.items() if name.startswith(PACKAGES)]:
        for value in vars(module).values():
            if isinstance(value, functools._lru_cache_wrapper):
                value.cache_clear()
    sys.stdin = sys.__stdin__ = open(0, closefd=False)  # noqa: SIM115
    sys.stdout = sys.__stdout__ = open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = sys.__stderr__ = open(2, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    faulthandler.disable()
    logging.root.handlers.clear()
    warnings.resetwarnings()
    for category in (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning):
        warnings.simplefilter("ignore", category)
    warnings._showwarnmsg_impl = lambda each: sys.stderr.write(warnings.formatwarning(*_parts(each)))
    sys.unraisablehook, threading.excepthook = sys.__unraisablehook__, threading.__excepthook__
    subprocess.Popen = Fork  # The host, the verifier and the dashboard of a run are forks in their turn.
    gc.enable()


def _parts(warning):
    return warning.message, warning.category, warning.filename, warning.lineno

"""Checks the flags that describe a project, before anything is built."""

import os
from dataclasses import replace

from tasks.sandbox.interpreter import interpreter
from waggle.config.project_flags import ProjectOptions
from waggle.errors import BadInput
from waggle.scaffold.inputs import require_a_pattern


def checked(options: ProjectOptions) -> ProjectOptions:
    """Return the options with the interpreter's whole path, and refuse those that clash."""
    if python := options.python:
        python = os.path.abspath(os.path.expanduser(python))
        if os.path.isdir(python):
            python = f"{python}/bin/python"
        interpreter(python)
    _refuse_clashes(options)
    return replace(options, python=python)


def _refuse_clashes(options: ProjectOptions) -> None:
    if options.inputs is not None:
        require_a_pattern(options.inputs)
    if sum(map(bool, (options.command, options.call, options.suite, options.slow))) > 1:
        raise BadInput("--command, --call, --suite and --slow each say what to time; keep one.")
    if options.record and (options.make_input or not options.call):
        raise BadInput("--record takes the inputs of a --call from the tests; give it with that, and no --make-input.")
    if options.make_input and not (options.call or options.command):
        raise BadInput("--make-input needs --call MODULE:NAME, or a --command that speaks the call protocol.")
    if options.inputs and (options.make_input or options.suite or options.call or options.slow):
        raise BadInput("--inputs is for a whole --command; a generator or a suite makes its own. Leave it out.")
    if options.times and not options.suite:
        raise BadInput("--times picks the times that a script prints; name the script with --suite.")
    if options.max_growth is not None and not options.is_about_memory:
        raise BadInput("--max-growth is a gate for the peak memory; add --goal memory.")
    if options.allow_losses and (options.command or options.call):
        raise BadInput("--allow-losses is for the benchmarks of a --suite; leave it out.")

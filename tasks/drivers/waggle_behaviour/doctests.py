"""Runs the examples in some of a project's files, only so that their calls are recorded.

`python -m waggle_behaviour.doctests NAME...` takes modules, and text files.
"""

from __future__ import annotations

import doctest
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any


def main(names: list[str]) -> None:
    runner = doctest.DocTestRunner()
    for name in names:
        with suppress(Exception, SystemExit):
            for test in _examples_in(name):
                runner.run(test, out=lambda text: None)


def _examples_in(name: str) -> list[doctest.DocTest]:
    if os.path.isfile(name):
        with open(name, encoding="utf-8") as file:
            return [doctest.DocTestParser().get_doctest(file.read(), {}, name, name, 0)]
    module, top = import_module(name), name.partition(".")[0]
    # A project's own set-up often gives its examples the package, under a name of its choice.
    names: dict[str, Any] = {top: sys.modules[top]}
    tests = doctest.DocTestFinder().find(module, extraglobs=names)
    return [test for test in tests if test.examples]


if __name__ == "__main__":
    main(sys.argv[1:])

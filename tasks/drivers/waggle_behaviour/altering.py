"""Alters the arguments that a benchmark gives to the project, while it runs. $WAGGLE_PLAN names the file that says how.

Without a way to alter them, it only surveys the calls. Each process leaves a report in its home, of which only the
baseline's is ever read.
"""

from __future__ import annotations

import atexit
import json
import os
import reprlib
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import EXTENSION_SUFFIXES
from itertools import cycle
from time import perf_counter
from types import FrameType, ModuleType
from typing import Any

from .altered_values import KINDS, SMALL, Alterer
from .boundary import Boundary, Entry, is_public

REPORT = ".waggle-calls-"
_SCALARS = frozenset([int, float, bool, type(None)])
_CONSTANTS = _SCALARS | {str, bytes}
_RECENT = 256
"""So many results and altered containers are remembered. Keeping all would change what the benchmark costs."""
_LEAST_DEPTH = 4
"""A smaller number is left alone, even where a call has nothing else to alter."""
_RESULTS_SHOWN = 32
"""So many of each function's are printed, where the benchmark's own output would not show a wrong one."""
_SHORTEST_RESULT = 16
"""A shorter text may be the very object that an earlier call has returned, by chance."""
_TO_PREPARE = 3.0
"""Seconds. A call of microseconds is repeated so often that altering each would take far longer."""
_watcher: _Survey | _Altering | None = None


def start() -> None:
    global _watcher
    path = os.path.normpath(os.environ["WAGGLE_PLAN"])
    with open(path) as file:
        plan = json.load(file)
    _watcher = _Altering(plan) if plan["way"] else _Survey()
    _FromTheBenchmark(os.path.dirname(os.path.dirname(path)), plan, _watcher.call).install()
    atexit.register(_report, _watcher, os.environ["HOME"])


def afresh(target: Any, arguments: Sequence[Any], count: int) -> Any:
    """Return the target of a benchmark's timed calls, after its warm-up. Each gets other inputs, so no cache can win.

    Only what happens from here on is reported. The work for the `arguments` is done now, before a clock starts.
    """
    if _watcher:
        _watcher.start_over()
    if not isinstance(watcher := _watcher, _Altering):
        return target
    deadline, draws = perf_counter() + _TO_PREPARE, []
    for _ in range(count):
        draws.append(watcher.draw(arguments))
        if perf_counter() > deadline:
            sys.exit("the benchmark repeats its call too often to alter each")
    each = cycle(draws)

    def call(*given: Any, **keywords: Any) -> Any:
        watcher.alterer, watcher.copies = next(each)
        return target(*given, **keywords)

    return call


def _report(watcher: _Survey | _Altering, home: str) -> None:
    with open(os.path.join(home, f"{REPORT}{os.getpid()}"), "w") as file:
        json.dump(watcher.report(), file, default=sorted)


def _name_of(entry: Entry, arguments: Sequence[Any]) -> str:
    """It leaves out a function's module and a method's class, since a change may move them to another."""
    if entry.kind in ("new", "init"):
        return str((arguments[0] if entry.kind == "new" else type(arguments[0])).__name__)
    return entry.name if entry.kind == "function" else f".{entry.name}"


class _FromTheBenchmark(Boundary):
    """Both sides must get the same values, so only the calls of files that they share are watched."""

    def __init__(self, root: str, plan: dict[str, Any], watcher: Any) -> None:
        super().__init__(root, (), watcher)
        self._top = os.path.realpath(root) + os.sep
        self._benchmark, self._planned = set(plan["benchmark"]), plan["calls"]
        self._wanted = {"__new__", "__init__", *(name.rpartition(".")[2] for name in plan["calls"])}
        self._is_a_survey = not plan["way"]
        self._owners: dict[str, str] = {}

    def holds(self, filename: str) -> bool:
        return self._owner_of(filename) == "project"

    def _owner_of(self, filename: str) -> str:
        if filename not in self._owners:
            path = os.path.realpath(filename)
            is_ours = path.startswith(self._top) and "-packages/" not in path
            if path[len(self._top) :] in self._benchmark and is_ours:
                self._owners[filename] = "benchmark"
            else:
                self._owners[filename] = "project" if is_ours and path.endswith((".py", *EXTENSION_SUFFIXES)) else ""
        return self._owners[filename]

    def _is_called_from_inside(self) -> bool:
        """A thread or a process that the project has started has no frame of the benchmark."""
        frame: FrameType | None = sys._getframe(2)
        while frame:
            filename = frame.f_code.co_filename
            if owner := self._owner_of(filename):
                return owner == "project"
            if filename in ("<string>", "<stdin>") and not frame.f_back:
                return bool("multiprocessing" in sys.modules and sys.modules["multiprocessing"].parent_process())
            frame = frame.f_back
        return True

    def _watched(self, entry: Entry) -> Any:
        """Watching takes longer than many a method does, so one with nothing to alter is left as it is."""
        return super()._watched(entry) if self._is_a_survey or entry.name in self._wanted else entry.function

    def _wrap_module(self, module: ModuleType) -> None:
        """A change may have made any kind of callable of a function."""
        before = dict(vars(module))
        super()._wrap_module(module)
        for name, value in before.items():
            is_left = vars(module)[name] is value and callable(value) and not isinstance(value, type)
            is_compiled_here = "cython" in type(value).__name__ and value.__module__ == module.__name__
            if is_left and is_public(name) and (name in self._planned or is_compiled_here):
                setattr(module, name, self._wrapper(Entry("function", name, value)))


class _Survey:
    """Finds out where the time goes, and which arguments are the results of earlier calls."""

    def __init__(self) -> None:
        self._calls: dict[str, dict[str, Any]] = {}
        self._results: dict[int, tuple[Any, str]] = {}

    def call(self, entry: Entry, arguments: Any, keywords: Any) -> Any:
        name = _name_of(entry, arguments)
        seen = self._about(name)
        seen["is_implicit"] = entry.kind in ("get", "set") or name.startswith(".__")
        for place, value in [*enumerate(arguments), *keywords.items()]:
            if id(value) in self._results:
                seen["results"].add(str(place))
                seen["sources"].add(self._results[id(value)][1])
            elif type(value).__name__ in KINDS and entry.kind != "set":
                seen["takes_data"] = True
            seen["sources"].add(type(value).__name__)
        began = perf_counter()
        try:
            result = entry.function(*arguments, **keywords)
        finally:
            seen["seconds"] += perf_counter() - began
        seen["is_lazy"] |= isinstance(result, Iterator) or hasattr(result, "cr_code")
        for made in (result, arguments[0] if entry.kind == "method" else None):
            if type(made).__module__ != "builtins":
                self._about(type(made).__name__)["sources"].add(name)
        if type(result) not in _CONSTANTS or (type(result) in (str, bytes) and len(result) >= _SHORTEST_RESULT):
            _remember(self._results, result, name)
        return result

    def start_over(self) -> None:
        for each in self._calls.values():
            each["seconds"] = 0.0

    def report(self) -> object:
        return self._calls

    def _about(self, name: str) -> dict[str, Any]:
        if name not in self._calls:
            self._calls[name] = {"seconds": 0.0, "results": set(), "sources": set(), "is_lazy": False}
        return self._calls[name]


class _Altering:
    def __init__(self, plan: dict[str, Any]) -> None:
        self._seed, self._way, self._kept = plan["seed"], plan["way"], frozenset(plan["kept"])
        self.alterer = Alterer(self._seed, self._way, self._kept)
        self._left_alone = {
            name: {int(place) if place.isdigit() else place for place in places}
            for name, places in plan["calls"].items()
        }
        self._seconds = dict.fromkeys(plan["calls"], 0.0)
        self._slow = set(plan["slow"])
        self._is_altered: set[str] = set()
        self.copies: dict[int, tuple[Any, tuple[int, Any]]] = {}
        self._to_show = dict.fromkeys(plan["shown"], _RESULTS_SHOWN)

    def call(self, entry: Entry, arguments: Any, keywords: Any) -> Any:
        name = _name_of(entry, arguments)
        if name not in self._left_alone or entry.kind in ("get", "set"):
            return entry.function(*arguments, **keywords)
        left_alone, given = self._left_alone[name], {**dict(enumerate(arguments)), **keywords}
        new = {
            place: altered
            for place, value in given.items()
            if place not in left_alone and (altered := self.altered(value)) is not value
        }
        if not new and name in self._slow:
            new = _shallower(entry, given)
        if new:
            self._is_altered.add(name)
            arguments = [new.get(place, value) for place, value in enumerate(arguments)]
            keywords = keywords and {place: new.get(place, value) for place, value in keywords.items()}
        began = perf_counter()
        try:
            result = entry.function(*arguments, **keywords)
        finally:
            self._seconds[name] += perf_counter() - began
        if self._to_show.get(name):
            self._to_show[name] -= 1
            print(_Plain().repr(list(arguments) if result is None else result))
        return result

    def start_over(self) -> None:
        self._seconds, self._is_altered = dict.fromkeys(self._seconds, 0.0), set()

    def draw(self, arguments: Sequence[Any]) -> tuple[Alterer, dict[int, tuple[Any, tuple[int, Any]]]]:
        """Go on to another alteration, and make that of the arguments."""
        self._seed += 1
        self.alterer, self.copies = Alterer(self._seed, self._way, self._kept), {}
        for argument in arguments:
            self.altered(argument)
        return self.alterer, self.copies

    def altered(self, value: Any) -> Any:
        """A container that is given again gets the same copy, with whatever the project has done to it."""
        if type(value) in _CONSTANTS:
            return self.alterer.value(value)
        size = len(value) if type(value) in (list, dict, set) else 0
        if id(value) not in self.copies or self.copies[id(value)][1][0] != size:
            try:
                _remember(self.copies, value, (size, self.alterer.value(value)))
            except RecursionError:
                return value
        return self.copies[id(value)][1][1]

    def report(self) -> object:
        return {name: {"seconds": each, "is_altered": name in self._is_altered} for name, each in self._seconds.items()}


def _shallower(entry: Entry, given: dict[Any, Any]) -> dict[Any, int]:
    """Take one off the small numbers of a slow call that has nothing else, as in `queens(9)`."""
    own = [value for place, value in given.items() if place != 0 or entry.kind == "function"]
    if entry.kind == "method" or not _CONSTANTS.issuperset(map(type, own)):
        return {}
    return {place: value - 1 for place, value in given.items() if type(value) is int and _LEAST_DEPTH <= value < SMALL}


def _remember(recent: dict[int, tuple[Any, Any]], value: Any, about: Any) -> None:
    """The value is kept too, so that no other gets its id."""
    recent[id(value)] = value, about
    if len(recent) > _RECENT:
        recent.pop(next(iter(recent)), None)


class _Plain(reprlib.Repr):
    """Shows the start of a value, without what two right versions may differ in: last digits, and objects' insides."""

    def repr_instance(self, value: Any, level: int) -> str:
        if type(value) is float:
            return f"{round(value, 6):.5g}"
        return repr(value)[:SMALL] if type(value) in _CONSTANTS else "object"

"""Records the calls that enter a project, each as the lines of Python that make it again.

An object of the project is recorded by how it was made and what was done to it, so that each version makes its own.
The lines need not repeat a test exactly, since both versions get the same ones. The limits are in
$WAGGLE_ANALYSIS/wanted.json.
"""

from __future__ import annotations

import atexit
import dataclasses
import inspect
import json
import os
import re
import sys
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from itertools import count, islice
from random import Random
from types import ModuleType
from typing import Any, NamedTuple

from .boundary import OPERATORS, Boundary, Entry, is_public
from .spelling import Speller, TooLong, Unspellable

_MOST_STEPS = 40
"""An object's history ends here. Later calls to it are recorded on the state that it had then."""
_MOST_WAITING = 10
_MOST_OBJECTS = 20_000
_MOST_BYTES = 24 * 2**20
_BYTES_A_FUNCTION = 500_000
"""No call takes more than a tenth of what its function has left, so that a few large ones leave room for others."""
_MOST_FOLLOWED = 10_000
"""Spelling a call takes some 50 microseconds, so past this many from one place, only a sample is."""
_CHANGES = re.compile(
    r"(?:add|append|pop|set|insert|remove|update|next|push|put|feed|read|write|enable|disable|i(?:add|sub|or|and)$)"
)
"""A method of such a name may change its object, although it returns something."""
_PLAIN: tuple[Any, ...] = (str, int, list, dict, set)
_CALLS = ("function", "new", "init", "class_method", "static_method")


class Step(NamedTuple):
    number: int
    function: str
    form: str
    """The call, with `{0}` and so on for its arguments."""
    arguments: list[str]
    parameters: list[str]
    types: list[list[str]]
    modules: list[str]


class Made(NamedTuple):
    value: Any
    """It is held, so that its id stays its own."""
    source: str
    history: dict[int, Step]


class Recorder:
    def __init__(self, folder: str, root: str) -> None:
        with open(os.path.join(folder, "wanted.json")) as file:
            self._wanted = json.load(file)
        self._root = os.path.realpath(root) + os.sep
        self._file = os.open(os.path.join(folder, "calls"), os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self.boundary = Boundary(root, [self._root + name for name in self._wanted["files"]], self._watch)
        self._made: dict[int, Made] = {}
        self._numbers, self._random, self._room = count(), Random(0), _MOST_BYTES
        self._calls: Counter[Any] = Counter()
        self._has_objects: set[int] = set()
        """The functions that have made or changed an object. Their calls are followed even if they are not written."""
        self._parameters: dict[str, list[str]] = {}
        self._sizes: Counter[str] = Counter()
        self._classes: set[str] = set()
        self._written: set[int] = set()
        self._waiting: deque[tuple[list[Step], dict[str, Any]]] = deque()
        """Calls that take an iterator, whose items may not have been seen yet."""
        atexit.register(self._write_those_that_wait)

    def _watch(self, entry: Entry, given: Any, keywords: Any) -> Any:
        caller = sys._getframe(2)
        site = id(entry.function), caller.f_code, caller.f_lineno
        self._calls[site] += 1
        # A place that calls again and again is sampled ever more thinly.
        is_sampled = self._random.random() * self._calls[site] < self._wanted["calls_a_place"]
        is_followed = id(entry.function) in self._has_objects and self._calls[site] < _MOST_FOLLOWED
        if not (is_sampled or is_followed) or self._room < 0:
            return entry.function(*given, **keywords)
        given, number = list(given), next(self._numbers)
        used: list[Made] = []
        try:
            step = self._step(number, entry, given, keywords, used)
        except Exception:  # A test may pass anything at all.
            step = None
        if not step:
            return entry.function(*given, **keywords)
        history = {number: step for made in used for number, step in made.history.items()}
        try:
            result = entry.function(*given, **keywords)
        except Exception as problem:
            if is_sampled:
                self._write_call(history, step, raised=type(problem).__name__)
            raise
        value = given[0] if entry.kind == "init" else result
        name = entry.name.strip("_")
        changes = entry.kind != "get" and bool(
            value is None or (used and value is used[0].value) or _CHANGES.match(name)
        )
        if is_sampled:
            returned = self._class_of(value) if self._is_an_object(value) else ""
            self._write_call(history, step, returned=returned, changes=changes)
        self._follow(entry, {**history, number: step}, used, value, changes)
        return result

    def _follow(self, entry: Entry, history: dict[int, Step], used: list[Made], result: Any, changes: bool) -> None:
        """Add the call, which ends `history`, to the objects that it may have changed, and note what it has made."""
        if len(history) > _MOST_STEPS:
            return
        name, target = entry.name.strip("_"), f"_w{max(history)}_"
        is_a_part = bool(used) and (entry.kind == "get" or name == "getitem")
        is_new = self._is_an_object(result) and (id(result) not in self._made or entry.kind == "init")
        if used and entry.kind != "init" and (changes or self._wanted["keeps_queries"] or (is_a_part and is_new)):
            self._has_objects.add(id(entry.function))
            for made in used:
                made.history.update(history)
        found = {target: result} if is_new else {}
        if type(result) in (list, tuple):
            found = {
                f"{target}[{at}]": each for at, each in enumerate(result[:_MOST_STEPS]) if self._is_an_object(each)
            }
            found = {source: each for source, each in found.items() if id(each) not in self._made}
        for source, value in found.items():
            self._has_objects.add(id(entry.function))
            self._made[id(value)] = Made(value, source, used[0].history if is_a_part and is_new else dict(history))
        if len(self._made) > _MOST_OBJECTS:
            self._made = dict(islice(self._made.items(), _MOST_OBJECTS // 2, None))

    def _step(self, number: int, entry: Entry, given: list[Any], keywords: dict[str, Any], used: list[Made]) -> Step:
        """Put into `used` the objects that it takes. A generator in `given` is replaced by one that is watched."""
        function, callee = self._callee(entry, given)
        first = int(entry.kind in _CALLS[1:])
        values = [*given[first:], *keywords.values()]
        lazy = [at for at, value in enumerate(given[first:]) if _can_only_be_run(value)]
        values = [iter([]) if at in lazy else value for at, value in enumerate(values)]
        for items in (self._wanted["items"], 24, 6):
            used.clear()
            spellers = [self._speller(used, items) for _ in values]
            try:
                arguments = [speller.spell(value) for speller, value in zip(spellers, values)]  # noqa: B905
            except TooLong:
                continue
            if len(used) <= _MOST_STEPS // 2:
                break
        else:
            raise Unspellable
        places = [f"{{{at}}}" for at in range(len(values))]
        passed = places[: len(given) - first] + [
            f"{key}={places[at]}" for at, key in enumerate(keywords, len(given) - first)
        ]
        inside = ", ".join(passed[1:] if callee.startswith("{0}") else passed)
        form = f"{callee}{inside})" if callee.endswith("(") else callee
        named = self._parameters_of(function, entry)[first : len(given)]
        parameters = [*named, *["*"] * (len(given) - first - len(named)), *keywords]
        modules = {module for speller in spellers for module in speller.modules} | {self._module_of(callee)}
        form.format(*arguments)  # An operator may have been called by its name, with other arguments.
        types = [sorted(speller.types) for speller in spellers]
        step = Step(number, function, form, arguments, parameters, types, sorted(modules - {"", "builtins"}))
        for at in lazy:
            given[first + at] = self._spied_on(given[first + at], step, at)
        return step

    def _spied_on(self, iterator: Iterator[Any], step: Step, place: int) -> Iterator[Any]:
        """Spell a generator's items as they are taken. To look ahead could take for ever."""
        items: list[Any] = []

        def note(item: Any) -> Any:
            if len(items) < _MOST_STEPS:
                items.append(item)
                used: list[Made] = []
                with suppress(Exception):
                    source = (speller := self._speller(used, _MOST_STEPS)).spell(iter(items))
                    if not used:
                        step.arguments[place], step.types[place] = source, sorted(speller.types)
                        step.modules.extend(speller.modules - {"builtins", *step.modules})
            return item

        return map(note, iterator)

    def _callee(self, entry: Entry, given: list[Any]) -> tuple[str, str]:
        """Return the function's public name, and how a call to it is written. That of a true call ends in `(`."""
        kind, name = entry.kind, entry.name
        if kind in _CALLS:
            owner = entry.function if kind == "function" else type(given[0]) if kind == "init" else given[0]
            if not (path := self.boundary.public_name(owner)):
                raise Unspellable
            path += f".{name}" if kind.endswith("_method") else ""
            return path, f"{path}("
        function = f"{self._class_of(given[0])}.{name}"
        if kind == "method" and is_public(name):
            return function, f"{{0}}.{name}("
        return function, {"get": f"{{0}}.{name}", "set": f"{{0}}.{name} = {{1}}"}.get(kind) or OPERATORS[
            name.strip("_")
        ]

    def _speller(self, used: list[Made], items: int) -> Speller:
        def known(value: Any, speller: Speller) -> str | None:
            if made := self._made.get(id(value)):
                used.append(made)
                return made.source
            if isinstance(value, ModuleType) and value.__name__ in self.boundary.modules and is_public(value.__name__):
                speller.modules.add(value.__name__)
                return value.__name__
            is_ours = getattr(value, "__module__", None) in self.boundary.modules
            return self._without_a_history(value, speller) if is_ours else None

        return Speller(known, self._root, items, self._wanted["characters"])

    def _without_a_history(self, value: Any, speller: Speller) -> str:
        """Spell a function, class or constant of the project, or an object that shows how it can be made."""
        kind: Any = type(value)
        own = None if isinstance(value, Enum) else self.boundary.public_name(value)
        if not (path := own or self.boundary.public_name(kind)):
            raise Unspellable
        speller.modules.add(self._module_of(path))
        if own:
            return own
        if isinstance(value, Enum):
            if path not in self._classes:
                self._classes.add(path)
                self._write({"members": [f"{path}.{name}" for name in kind.__members__ if is_public(name)]})
            return f"{path}.{value.name}"
        if dataclasses.is_dataclass(value):
            names = [field.name for field in dataclasses.fields(value) if field.init]
            if all(map(is_public, names)):
                return speller.call(path, **{name: getattr(value, name) for name in names})
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return speller.call(path, *value)
        for plain in _PLAIN:
            if isinstance(value, plain) and not getattr(value, "__dict__", None):
                return speller.call(path, plain(value))
        if kind.__init__ is object.__init__ and kind.__new__ is object.__new__:
            return f"{path}()"
        raise Unspellable

    def _is_an_object(self, value: Any) -> bool:
        return type(value).__module__ in self.boundary.modules and not isinstance(value, (type, Enum))

    def _class_of(self, value: Any) -> str:
        kind = type(value)
        name = self.boundary.public_name(kind) or f"{kind.__module__}.{kind.__name__}"
        if name not in self._classes:
            self._classes.add(name)
            methods = {key: inspect.getattr_static(kind, key) for key in dir(kind) if is_public(key)}
            bare = [key for key, each in methods.items() if inspect.isfunction(each) and _takes_nothing(each)]
            self._write({"owner": name, "methods": bare, "bases": [base.__name__ for base in kind.__mro__]})
        return name

    def _module_of(self, path: str) -> str:
        while path and path not in self.boundary.modules:
            path = path.rpartition(".")[0]
        return path

    def _parameters_of(self, function: str, entry: Entry) -> list[str]:
        """Return the names of its positional parameters. The first time, write its signature."""
        if function not in self._parameters:
            try:
                found = list(inspect.signature(entry.function).parameters.values())
            except (TypeError, ValueError):
                found = []
            positional = [each.name for each in found if each.kind <= each.POSITIONAL_OR_KEYWORD]
            self._parameters[function] = ["cls"] * (entry.kind == "static_method") + positional
            code = getattr(inspect.unwrap(entry.function), "__code__", None)
            file = os.path.relpath(os.path.realpath(code.co_filename), self._root) if code else ""
            parameters = {each.name: self._describe(each) for each in found if is_public(each.name)}
            self._write({"function": function, "file": file, "parameters": parameters})
        return self._parameters[function]

    def _describe(self, parameter: inspect.Parameter) -> dict[str, Any]:
        default: Any = parameter.default
        is_plain = default is None or type(default) in (bool, int, float, str, bytes)
        is_plain = is_plain or (isinstance(default, Enum) and bool(self.boundary.public_name(type(default))))
        is_optional = default is not parameter.empty and parameter.kind != parameter.POSITIONAL_ONLY
        annotation = "" if parameter.annotation is parameter.empty else str(parameter.annotation)
        spelled = self._speller([], 1).spell(default) if is_plain else ""
        return {"annotation": annotation[:200], "default": spelled, "is_optional": is_optional}

    def _write_call(self, history: dict[int, Step], step: Step, **outcome: Any) -> None:
        steps = [*(history[number] for number in sorted(history)), step]
        if any("iter([" in source[:6] for each in steps for source in each.arguments):
            self._waiting.append((steps, outcome))
            self._write_those_that_wait(but=_MOST_WAITING)
        else:
            self._write_steps(steps, outcome)

    def _write_those_that_wait(self, but: int = 0) -> None:
        while len(self._waiting) > but:
            self._write_steps(*self._waiting.popleft())

    def _write_steps(self, steps: list[Step], outcome: dict[str, Any]) -> None:
        step = steps[-1]
        lines = re.sub(r"_w\d+_", "_", "\n".join(each.form.format(*each.arguments) for each in steps))
        if (digest := hash(lines)) not in self._written and 10 * len(lines) < _BYTES_A_FUNCTION - self._sizes[
            step.function
        ]:
            self._written.add(digest)
            self._sizes[step.function] += len(lines)
            self._write({"steps": [each._asdict() for each in steps], **outcome})

    def _write(self, note: dict[str, Any]) -> None:
        """Each line is written at once, because several processes share the file, and any may be killed."""
        line = json.dumps(note).encode() + b"\n"
        self._room -= len(line)
        os.write(self._file, line)


def _can_only_be_run(value: Any) -> bool:
    kind = type(value)
    return kind.__module__ == "itertools" or kind.__name__ in ("generator", "map", "filter", "zip", "enumerate")


def _takes_nothing(method: Any) -> bool:
    method = inspect.unwrap(method)
    return inspect.isfunction(method) and method.__code__.co_argcount - len(method.__defaults__ or ()) == 1


def start() -> None:
    Recorder(os.environ["WAGGLE_ANALYSIS"], os.environ["WAGGLE_ROOT"]).boundary.install()

"""Hands each call that enters a project from outside, by a public function or method, to a watcher."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from enum import Enum
from functools import cached_property, wraps
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

OPERATORS = {
    "call": "{0}(", "getitem": "{0}[{1}]", "setitem": "{0}[{1}] = {2}", "delitem": "del {0}[{1}]",
    "contains": "{1} in {0}", "format": "format({0}, {1})", "neg": "-{0}", "invert": "~{0}",
    **{
        name: name + "({0})"
        for name in ("len", "iter", "next", "reversed", "bool", "str", "repr", "bytes", "int", "float", "abs")
    },
    **{
        prefix + name: form.replace("?", sign)
        for name, sign in {
            "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**", "and": "&",
            "or": "|", "xor": "^", "matmul": "@", "lshift": "<<", "rshift": ">>",
        }.items()
        for prefix, form in {"": "{0} ? ({1})", "r": "({1}) ? {0}", "i": "{0} ?= {1}"}.items()
    },
    "eq": "{0} == {1}", "ne": "{0} != {1}", "lt": "{0} < {1}", "le": "{0} <= {1}", "gt": "{0} > {1}",
    "ge": "{0} >= {1}",
}  # fmt: skip
"""How a caller writes each special method."""


class Entry(NamedTuple):
    """A way into the project."""

    kind: str
    """`function`; or with the object or its class as the first argument: `method`, `class_method`, `static_method`,
    `new`, `init`, `get` or `set`."""
    name: str
    function: Any


class Boundary:
    """Wraps the project's functions as its modules are imported. `files` are its Python files, by their real paths.

    The watcher gets the entry, the arguments and the keywords, and must make the call.
    """

    def __init__(self, root: str, files: Collection[str], watcher: Callable[[Entry, Any, Any], Any]) -> None:
        self._root, self._files, self._watcher = os.path.realpath(root), set(files), watcher
        self._is_inside: dict[str, bool] = {}
        self._busy: set[int] = set()
        """The threads that are in a call."""
        self._wrappers: dict[int, Any] = {}
        """By the id of the function, and by their own."""
        self._names: dict[int, str] = {}
        self.modules: dict[str, ModuleType] = {}

    def install(self) -> None:
        finder: Any = self
        sys.meta_path.insert(0, finder)

    def holds(self, filename: str) -> bool:
        if filename not in self._is_inside:
            path = os.path.realpath(filename)
            is_built = path.startswith(self._root + os.sep) and path.endswith(tuple(EXTENSION_SUFFIXES))
            self._is_inside[filename] = is_built or path in self._files
        return self._is_inside[filename]

    def public_name(self, value: Any) -> str | None:
        """Return the shortest path to a module's function, class or constant that has no private part."""
        value = self._wrappers.get(id(value), value)
        if id(value) not in self._names:
            if not (paths := list(self._paths_to(value))):
                return None
            own = f".{getattr(value, '__name__', '')}"
            self._names[id(value)] = min(paths, key=lambda path: (not path.endswith(own), path.count("."), path))
        return self._names[id(value)]

    def _paths_to(self, value: Any) -> Iterator[str]:
        home = getattr(value, "__module__", None)
        for place, module in list(self.modules.items()):
            if is_public(place) and _is_reached_by_its_name(place):
                names = vars(module)
                # What a plain module has imported is not its own to offer.
                offers = hasattr(module, "__path__") or place == home or not callable(value) or "__all__" in names
                for name in [name for name, each in list(names.items()) if each is value] if offers else ():
                    if is_public(name) and name in names.get("__all__", names):
                        yield f"{place}.{name}"

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if not (spec and spec.origin and self.holds(spec.origin)) or name in sys.builtin_module_names:
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_wrap(module: ModuleType) -> None:
            self.modules[name] = module
            execute(module)
            self._wrap_module(module)

        loader.exec_module = execute_and_wrap
        return spec

    def _wrap_module(self, module: ModuleType) -> None:
        for name, value in list(vars(module).items()):
            is_a_function = type(value).__name__ in ("function", "builtin_function_or_method", "_lru_cache_wrapper")
            if not (is_a_function or isinstance(value, type)) or value.__module__ not in self.modules:
                continue
            if isinstance(value, type):
                self._wrap_class(value)
            elif is_public(name):
                setattr(module, name, self._wrapper(Entry("function", name, value)))

    def _wrap_class(self, owner: type) -> None:
        if id(owner) in self._wrappers or issubclass(owner, (BaseException, Enum, type)):
            return
        self._wrappers[id(owner)] = owner
        for name, member in list(vars(owner).items()):
            is_special = name.startswith("__") and name.strip("_") in (*OPERATORS, "init", "new")
            if (is_public(name) or is_special) and (wrapped := self._wrap_member(name, member)):
                setattr(owner, name, wrapped)

    def _wrap_member(self, name: str, member: Any) -> Any:
        def wrap(kind: str, function: Any) -> Any:
            return function and self._watched(Entry(kind, name, function))

        if type(member) is staticmethod and name == "__new__":
            return staticmethod(wrap("new", member.__func__))
        if type(member) is staticmethod:
            as_a_class_method = wraps(member.__func__)(lambda _, /, *given, **named: member.__func__(*given, **named))
            return classmethod(wrap("static_method", as_a_class_method))
        if type(member) is classmethod:
            return classmethod(wrap("class_method", member.__func__))
        if type(member) is property:
            return property(wrap("get", member.fget), wrap("set", member.fset), member.fdel, member.__doc__)
        if type(member) is cached_property:
            member.func = wrap("get", member.func)
        elif type(member) is FunctionType or type(member).__name__ == "_lru_cache_wrapper":
            return wrap("init" if name == "__init__" else "method", member)
        return None

    def _wrapper(self, entry: Entry) -> Any:
        if id(entry.function) not in self._wrappers:
            wrapper = self._watched(entry)
            self._wrappers[id(entry.function)] = self._wrappers[id(wrapper)] = wrapper
        return self._wrappers[id(entry.function)]

    def _watched(self, entry: Entry) -> Any:
        function, busy, thread = entry.function, self._busy, threading.get_ident

        @wraps(function)
        def watched(*arguments: Any, **keywords: Any) -> Any:
            if thread() in busy or self._is_called_from_inside():
                return function(*arguments, **keywords)
            busy.add(thread())
            try:
                return self._watcher(entry, arguments, keywords)
            finally:
                busy.discard(thread())

        for name in ("cache_clear", "cache_info"):
            if hasattr(function, name):
                setattr(watched, name, getattr(function, name))
        return watched

    def _is_called_from_inside(self) -> bool:
        """The project's code also runs outside any call: in an import, a generator or a private function."""
        caller = sys._getframe(2)
        return caller.f_globals.get("__name__") != "__main__" and self.holds(caller.f_code.co_filename)


def is_public(dotted: str) -> bool:
    return not any(part.startswith("_") for part in dotted.split("."))


def _is_reached_by_its_name(place: str) -> bool:
    """A package may have put a function in the place of the module that defines it."""
    above, _, name = place.rpartition(".")
    found = vars(sys.modules[above]).get(name) if above in sys.modules else None
    return not above or (found is sys.modules.get(place) and _is_reached_by_its_name(above))

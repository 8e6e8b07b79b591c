"""Spells a value as the Python that makes it, cut down to a size that is quick to run."""

from __future__ import annotations

import ast
import builtins
import io
import linecache
import math
import os
import re
import sys
from collections.abc import Callable, Iterable
from enum import Enum
from functools import lru_cache, partial
from itertools import islice
from types import CodeType, FunctionType, ModuleType
from typing import Any

_DEEPEST = 12
_BY_REPR = {
    "builtins": ("range", "slice", "complex", "bytearray", "ellipsis"),
    "datetime": ("date", "time", "datetime", "timedelta", "timezone"),
    "decimal": ("Decimal",),
    "fractions": ("Fraction",),
    "uuid": ("UUID",),
    "pathlib": ("PosixPath", "PurePosixPath"),
    "operator": ("itemgetter", "attrgetter", "methodcaller"),
}
"""The `repr` of each of these makes it again."""


class Unspellable(Exception):
    """Such as a mock, or an object of a test's own class."""


class TooLong(Exception):
    pass


class Speller:
    """Spells the arguments of one call. `known` spells what belongs to the project, or returns None."""

    def __init__(self, known: Callable[[Any, Speller], str | None], root: str, items: int, characters: int) -> None:
        self._known, self._root, self._items, self._characters = known, root, items, characters
        self._room, self._depth = 2 * characters, 0
        self.modules: set[str] = set()
        self.types: set[str] = set()
        """Each type that it has met, after its depth in the value."""

    def spell(self, value: Any) -> str:
        name = type(value).__name__
        self.types.add(f"{self._depth} {'iterator' if name.endswith('iterator') else name}")
        self._depth += 1
        try:
            if self._depth > _DEEPEST:
                raise Unspellable
            if (source := self._scalar(value)) is not None:
                self._room -= len(source) + 2
                if self._room < 0:
                    raise TooLong
                return source
            return self._container(value) or self._known(value, self) or self._foreign(value)
        finally:
            self._depth -= 1

    def call(self, name: str, *arguments: Any, **keywords: Any) -> str:
        spelled = [*map(self.spell, arguments), *(f"{key}={self.spell(value)}" for key, value in keywords.items())]
        return f"{name}({', '.join(spelled)})"

    def _scalar(self, value: Any) -> str | None:
        kind = type(value)
        if kind is float and not math.isfinite(value):
            return f"float('{value}')"
        if kind in (str, bytes) and len(value) > self._characters:
            end = value.rfind("\n" if kind is str else b"\n", 0, self._characters) + 1
            return ascii(value[: end or self._characters])
        return ascii(value) if value is None or kind in (bool, int, float, str, bytes) else None

    def _container(self, value: Any) -> str | None:
        kind = type(value)
        if kind is dict:
            pairs = islice(value.items(), self._items)
            return f"{{{', '.join(f'{self.spell(key)}: {self.spell(item)}' for key, item in pairs)}}}"
        if kind is list:
            return f"[{self._each(value)}]"
        if kind is tuple:
            return f"({self._each(value)}{',' * (len(value) == 1)})"
        if kind in (set, frozenset):
            items = ", ".join(sorted(map(self.spell, islice(value, self._items))))
            return f"{{{items}}}" if items and kind is set else f"{kind.__name__}([{items}])"
        return None

    def _each(self, values: Iterable[Any]) -> str:
        return ", ".join(map(self.spell, islice(values, self._items)))

    def _foreign(self, value: Any) -> str:
        kind = type(value)
        module, name = kind.__module__.partition(".")[0], kind.__name__
        if name in _BY_REPR.get(module, ()):
            source = ascii(value)
            if "<" in source or len(source) > self._characters:
                raise Unspellable
            self.modules.update([module, *(["zoneinfo"] if "zoneinfo." in source else [])])
            return source if module == "builtins" or source.startswith(module) else f"{module}.{source}"
        if module in ("numpy", "pandas") and not callable(value):
            self.modules.add(module)
            return self._table(module, value)
        if module == "collections" and name in ("OrderedDict", "Counter", "defaultdict", "deque"):
            first = [value.default_factory] if name == "defaultdict" else []
            return self.call(self._imported(kind), *first, list(value) if name == "deque" else dict(value))
        if isinstance(value, io.IOBase):
            self.modules.add("io")
            return self.call("io.StringIO" if isinstance(value, io.TextIOBase) else "io.BytesIO", self._content(value))
        if module == "builtins" and name.endswith("iterator") and name != "callable_iterator":
            _, (whole,), *at = value.__reduce__()
            start = at[0] if at and not name.endswith("reverseiterator") else 0
            return self.call("iter", list(islice(whole, start, start + self._items)))
        if name in ("dict_keys", "dict_values", "dict_items"):
            return self.call("list", list(value))
        if isinstance(value, Enum):
            return f"{self._imported(kind)}.{value.name}"
        if kind is re.Pattern:
            return self.call(self._imported(re.compile), value.pattern, value.flags)
        if kind is partial:
            return self.call(self._imported(partial), value.func, *value.args, **value.keywords)
        if kind is FunctionType and (value.__name__ == "<lambda>" or not self._is_installed(value.__module__)):
            return self._function(value)
        return self._imported(value)

    def _table(self, module: str, value: Any) -> str:
        name, most = type(value).__name__, self._items
        if name == "ndarray":
            cut = value[(slice(most),) * value.ndim]
            return f"numpy.array({self.spell(cut.tolist())}, dtype=numpy.dtype({str(value.dtype)!r}).type)"
        if name == "Series":
            cut = value.iloc[:most]
            return f"{self.call('pandas.Series', cut.tolist(), index=cut.index.tolist())}.astype({str(cut.dtype)!r})"
        if name == "DataFrame":
            cut = value.iloc[:most]
            return self.call("pandas.DataFrame", cut.to_dict("list"), index=cut.index.tolist())
        if name == "Timestamp":
            return self.call("pandas.Timestamp", value.to_pydatetime())
        if module == "numpy" and hasattr(value, "item"):
            return self.call(f"numpy.{name}", value.item())
        raise Unspellable

    def _content(self, file: Any) -> Any:
        if hasattr(file, "getvalue"):
            return file.getvalue()[file.tell() :]
        if not (file.readable() and os.path.isfile(file.name)):
            raise Unspellable
        with open(file.name, file.mode.rstrip("+").replace("w", "r").replace("a", "r")) as again:
            return again.read(self._characters + 1)

    def _function(self, function: FunctionType) -> str:
        """Spell a test's function of one expression as a lambda, with the values that it uses from around it."""
        source, free = _as_a_lambda(function.__code__)
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))  # noqa: B905
        around = {**function.__globals__, **{name: cell.cell_contents for name, cell in cells.items()}}
        if not (used := [name for name in free if name in around]):
            return f"({source})"
        return self.call(f"(lambda {', '.join(used)}: {source})", *(around[name] for name in used))

    def _imported(self, value: Any) -> str:
        """Spell a function, class or module of the standard library, or of a dependency."""
        if isinstance(value, ModuleType) and self._is_installed(value.__name__):
            self.modules.add(value.__name__)
            return value.__name__
        name = value.__qualname__
        module = getattr(value, "__module__", None) or getattr(value, "__objclass__", value).__module__
        module = module.lstrip("_") if module in ("_operator", "_functools") else module
        found = sys.modules[module]
        for part in name.split("."):
            found = getattr(found, part)
        if found is not value or not self._is_installed(module):
            raise Unspellable
        self.modules.add(module)
        return str(name if module == "builtins" else f"{module}.{name}")

    def _is_installed(self, module: str | None) -> bool:
        file = getattr(sys.modules.get(module or ""), "__file__", None) or ""
        return (
            module in sys.modules and module != "__main__" and not os.path.realpath(file or "/").startswith(self._root)
        )


@lru_cache(maxsize=1000)
def _as_a_lambda(code: CodeType) -> tuple[str, list[str]]:
    """Return the function's source, and the names that it does not bind itself."""
    text = "".join(linecache.getlines(code.co_filename))
    parameters = code.co_varnames[: code.co_argcount]
    for node in _functions_in(text).get(code.co_firstlineno, ()):
        body = node.body if isinstance(node, ast.Lambda) else getattr(node.body[-1], "value", None)
        is_simple = isinstance(node, ast.Lambda) or (len(node.body) == 1 and isinstance(node.body[0], ast.Return))
        if body and is_simple and tuple(each.arg for each in node.args.args) == parameters and not node.args.defaults:
            names = {each.id for each in ast.walk(body) if isinstance(each, ast.Name)}
            star = [f"*{node.args.vararg.arg}"] if node.args.vararg else []
            source = f"lambda {', '.join([*parameters, *star])}: ({ast.get_source_segment(text, body)})"
            if source.isascii() and "\n" not in source and names >= set(code.co_freevars):
                return source, sorted(names & {*code.co_names, *code.co_freevars} - set(vars(builtins)))
    raise Unspellable


@lru_cache(maxsize=8)
def _functions_in(text: str) -> dict[int, list[Any]]:
    by_line: dict[int, list[Any]] = {}
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, (ast.Lambda, ast.FunctionDef)):
            by_line.setdefault(node.lineno, []).append(node)
    return by_line

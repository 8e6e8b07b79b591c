"""Finds the literals in a line of Python, which are the places where it can be varied or shrunk."""

import ast
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

Span = tuple[int, int]
_TYPE_NAMES = ("dtype", "astype")


class Literal(NamedTuple):
    start: int
    end: int
    kind: str
    """The name of its type."""
    value: object = None
    items: tuple[Span, ...] = ()
    """Of a container, where each item is. That of a dict spans its key and its value."""
    is_a_record: bool = False
    """A tuple of mixed types, or one within a container, is taken to have a fixed length."""


@lru_cache(maxsize=20_000)
def literals_in(code: str) -> tuple[Literal, ...]:
    """The outermost comes first. Columns count bytes, so a line that is not ASCII has none."""
    if not code.isascii() or "\n" in code:
        return ()
    try:
        with warnings.catch_warnings(action="ignore"):
            return tuple(_literals(ast.parse(code), is_nested=False))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ()


def _literals(node: ast.AST, is_nested: bool) -> Iterator[Literal]:
    match node:
        case ast.Constant(value):
            yield Literal(*_span(node), type(value).__name__, value)
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
            yield Literal(*_span(node), type(value).__name__, -value)
        case ast.Call(ast.Name("float"), [ast.Constant("nan" | "inf" | "-inf" as text)]):
            yield Literal(*_span(node), "float", float(text))
        case ast.Call(ast.Attribute(owner, name)) if name in _TYPE_NAMES:
            yield from _literals(owner, is_nested)
        case ast.Lambda() | ast.GeneratorExp():
            pass
        case ast.Dict(keys, values):
            spans = tuple((_span(key or value)[0], _span(value)[1]) for key, value in zip(keys, values, strict=True))
            yield Literal(*_span(node), "dict", items=spans)
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            kinds = {type(each.value if isinstance(each, ast.Constant) else each) for each in items} - {ast.UnaryOp}
            is_a_record = isinstance(node, ast.Tuple) and (is_nested or len(kinds) > 1)
            yield Literal(*_span(node), type(node).__name__.lower(), None, tuple(map(_span, items)), is_a_record)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _literals(child, is_nested)
    if isinstance(node, ast.List | ast.Tuple | ast.Set | ast.Dict):
        for child in ast.iter_child_nodes(node):
            yield from _literals(child, is_nested=True)


def _span(node: ast.expr) -> Span:
    return node.col_offset, node.end_col_offset or 0


def container(kind: str, items: list[str]) -> str:
    if kind == "set" and not items:
        return "set()"
    ends = {"list": "[]", "tuple": "()"}.get(kind, "{}")
    return f"{ends[0]}{', '.join(items)}{',' * (kind == 'tuple' and len(items) == 1)}{ends[1]}"


def spelled(value: object) -> str:
    text = ascii(value)
    return f"float('{text}')" if text in ("nan", "inf", "-inf") else text

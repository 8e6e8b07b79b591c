"""Tells from an evaluator's source whether it gives a failed program the score 0."""

import ast
from collections.abc import Iterator


def scores_failure_as_zero(source: bytes) -> bool:
    """Return whether a score is ever set to a literal 0, or multiplied by a condition, with no `error` beside it."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return True
    return any(map(_may_be_zeroed, _scores(tree)))


def _scores(tree: ast.AST) -> Iterator[ast.expr]:
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Attribute(attr="score" | "bundle"), args=[value, *_]):
                yield value
            case ast.keyword(arg=str(name), value=value) if name == "value" or "score" in name:
                yield value
            case ast.Assign(targets=[target], value=value) if "score" in ast.unparse(target).lower():
                yield value
            case ast.Return(value=ast.expr() as value):
                yield value
            case ast.Dict(keys=keys, values=values):
                names = [str(key.value) if isinstance(key, ast.Constant) else "" for key in keys]
                if "error" not in names:
                    yield from (value for name, value in zip(names, values, strict=True) if "score" in name)


def _may_be_zeroed(value: ast.expr) -> bool:
    match value:
        case ast.Constant(value=number):
            return type(number) in (int, float) and number == 0
        case ast.IfExp(body=one, orelse=other):
            return _may_be_zeroed(one) or _may_be_zeroed(other)
        case ast.BinOp(op=ast.Mult(), left=left, right=right):
            return any(isinstance(side, ast.Compare) or "valid" in ast.unparse(side) for side in (left, right))
        case ast.Call(func=ast.Name(id="float"), args=[inner]):
            return _may_be_zeroed(inner)
    return False

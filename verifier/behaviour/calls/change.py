"""Reads a change to Python files: the functions that it touches, its literals, and the public names that it removes."""

import ast
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from tasks.fs.diff import changed_lines
from tasks.fs.folders import Files
from tasks.fs.kinds import is_the_product
from verifier.behaviour.calls.recording import module_of

Function = ast.FunctionDef | ast.AsyncFunctionDef
_PROSE = (".md", ".rst", ".pyi")
_BOUNDS = ("len(", "max", "size", "limit")
"""A change that bounds a cache by hand has one of these."""


@dataclass
class Change:
    watched: dict[str, list[int]] = field(default_factory=dict)
    """In each new file, the lines of the functions that have changed, or that use a name which has."""
    lines: dict[str, list[int]] = field(default_factory=dict)
    """The changed lines within functions."""
    files: set[str] = field(default_factory=set)
    is_diffuse: bool = False
    """It may also act where no changed function runs, as a constant, a class's layout or native code does."""
    texts: list[str] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    """The literals of the functions that it touches, old and new. Behaviour often turns at one."""
    bound: int = 0
    """No cache that it adds by hand seems to hold more entries than this."""
    functions: list[tuple[str, str, str, Function]] = field(default_factory=list)
    """The file, the module, the class and the old definition of each function that it rewrites."""
    constants: list[tuple[str, str]] = field(default_factory=list)
    """The module and the whole name of each public constant that it defines anew."""
    gone: list[tuple[str, str, str]] = field(default_factory=list)
    """The module, the owner and the name of each public thing that its file no longer defines."""


def read_change(old: Files, new: Files, project: str = "") -> Change:
    change, lines = Change(), changed_lines(old, new)
    for name in sorted(old.keys() | new.keys()):
        if old.get(name) == new.get(name) or not is_the_product(name, project) or name.endswith(_PROSE):
            continue
        change.files.add(name)
        before, after = (_parsed(files.get(name, (b"",))[0]) if name.endswith(".py") else None for files in (old, new))
        if before is None or after is None:
            change.is_diffuse = True
            continue
        _add_file(change, name, before, after, lines.get(name, set()))
        added = [new[name][0].splitlines()[number - 1].decode(errors="replace") for number in lines.get(name, ())]
        if any(sign in line.lower() for line in added for sign in _BOUNDS):
            on_those = [node for node in ast.walk(after) if getattr(node, "lineno", 0) in lines[name]]
            change.bound = max([change.bound, *_numbers(on_those)])
        if name in old:
            module = module_of(name, old, project)
            change.functions += [(name, module, *each) for each in _rewritten(before, after)]
            change.constants += _constants(module, before, after)
            change.gone += _gone(module, before, after, PurePosixPath(name).name == "__init__.py")
    return change


def _add_file(change: Change, name: str, before: ast.Module, after: ast.Module, lines: set[int]) -> None:
    old, new = ({(owner, ast.dump(node)): node for owner, node in _statements(tree)} for tree in (before, after))
    removed, added = [old[key] for key in old if key not in new], [new[key] for key in new if key not in old]
    differing = {key: old.get(key) or new[key] for key in old.keys() ^ new.keys()}
    data = {key: node for key, node in differing.items() if not isinstance(node, Function)}
    kept = {(owner, node.name) for (owner, _), node in new.items() if isinstance(node, Function)}
    lost = {key[0] for key, node in differing.items() if isinstance(node, Function) and (key[0], node.name) not in kept}
    classes = ({owner for owner, _ in data} | lost) - {""}
    names = {name for node in data.values() for name in _bound_by(node)}
    touched = [
        node
        for (owner, _), node in new.items()
        if isinstance(node, Function) and (node in added or owner in classes or not names.isdisjoint(_names_in(node)))
    ]
    if watched := {line for node in touched for line in range(node.lineno, (node.end_lineno or 0) + 1)}:
        change.watched[name] = sorted(watched)
        bodies = {line for node in touched for line in range(node.body[0].lineno, (node.end_lineno or 0) + 1)}
        change.lines[name] = sorted(lines & bodies)
    is_an_import = ast.Import | ast.ImportFrom
    change.is_diffuse |= bool(classes) or any(not isinstance(node, Function | is_an_import) for node in removed)
    used = {name for node in (*removed, *touched) for name in _names_in(node)}
    constants = [node for node in (*old.values(), *new.values()) if not isinstance(node, Function)]
    sources = [*removed, *added, *touched, *(node for node in constants if not used.isdisjoint(_bound_by(node)))]
    nodes = [node for source in sources for node in _without_prose(source)]
    change.texts += sorted({each.value for each in nodes if isinstance(each, ast.Constant) and type(each.value) is str})
    change.numbers += sorted(set(_numbers(nodes)))


def _rewritten(before: ast.Module, after: ast.Module) -> list[tuple[str, Function]]:
    kept = {(owner, ast.dump(node)) for owner, node in _statements(after)}
    exported = _all_of(before)
    return [
        (owner, node)
        for owner, node in _statements(before)
        if isinstance(node, Function) and (owner, ast.dump(node)) not in kept
        if exported is None or (owner or node.name) in exported
    ]


def _constants(module: str, before: ast.Module, after: ast.Module) -> list[tuple[str, str]]:
    old, new = (
        {
            ".".join(filter(None, [module, owner, name])): ast.dump(node.value)
            for owner, node in _statements(tree)
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value
            for name in _bound_by(node)
        }
        for tree in (before, after)
    )
    return [
        (module, name) for name in sorted(old.keys() & new.keys()) if old[name] != new[name] and "._" not in f".{name}"
    ]


def _statements(tree: ast.Module | ast.ClassDef, owner: str = "") -> Iterator[tuple[str, ast.stmt]]:
    """Yield each function and each other statement, after its class. A class itself is yielded without its body."""
    for node in _flat(tree.body):
        if isinstance(node, ast.ClassDef):
            inner = f"{owner}.{node.name}".lstrip(".")
            yield inner, ast.Expr(ast.Tuple([*node.bases, *node.decorator_list], ast.Load()))
            yield from _statements(node, inner)
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            yield owner, node


def _flat(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        if isinstance(node, ast.If | ast.Try):
            handlers = node.handlers if isinstance(node, ast.Try) else []
            yield from _flat([*node.body, *node.orelse, *(each for handler in handlers for each in handler.body)])
        else:
            yield node


def _gone(module: str, before: ast.Module, after: ast.Module, is_a_package: bool) -> Iterator[tuple[str, str, str]]:
    """The names are only suspects. Each is then looked for in both versions, where it may have been inherited."""
    exported = _all_of(before)
    packages = [".".join(module.split(".")[:end]) for end in range(1, module.count(".") + 1)]
    for owner, name in sorted(_defined(before, is_a_package) - _defined(after, True)):
        is_offered = exported is None or (owner or name).partition(".")[0] in exported
        for place in [module] * is_offered + packages:
            path = ".".join(filter(None, [place, owner]))
            if not any(part.startswith("_") for part in (*path.split("."), name)):
                yield place, path, name


def _defined(tree: ast.Module, with_imports: bool) -> set[tuple[str, str]]:
    found = set()
    for owner, node in _statements(tree):
        found.add(owner.rpartition(".")[::2])
        is_a_property = isinstance(node, Function) and "property" in "".join(map(ast.dump, node.decorator_list))
        is_offered = with_imports and isinstance(node, ast.ImportFrom) and node.level > 0
        if isinstance(node, Function) and not (owner and is_a_property):
            found.add((owner, node.name))
        elif not owner and (is_offered or (isinstance(node, ast.Assign | ast.AnnAssign) and not _is_a_type(node))):
            found.update(("", name) for name in _bound_by(node))
    return found - {("", "")}


def _is_a_type(node: ast.Assign | ast.AnnAssign) -> bool:
    return node.value is None or "TypeVar" in _names_in(node.value)


def _all_of(tree: ast.Module) -> set[object] | None:
    lists = [
        node for node in tree.body if not isinstance(node, Function | ast.ClassDef) and "__all__" in _names_in(node)
    ]
    return (
        {each.value for node in lists for each in ast.walk(node) if isinstance(each, ast.Constant)} if lists else None
    )


def _bound_by(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {each.asname or each.name for each in node.names}
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}


def _names_in(node: ast.AST) -> set[str]:
    named = (each for each in ast.walk(node) if isinstance(each, ast.Name | ast.Attribute))
    return {each.id if isinstance(each, ast.Name) else each.attr for each in named}


def _without_prose(node: ast.AST) -> Iterator[ast.AST]:
    """Walk the tree, but not into a docstring or an exception's message."""
    if not (isinstance(node, ast.Raise) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _without_prose(child)


def _numbers(nodes: Iterable[ast.AST]) -> Iterator[int]:
    for node in nodes:
        match node:
            case ast.Constant(int(value)) if type(value) is int and value.bit_length() < 400:
                yield value
            case ast.BinOp(ast.Constant(int(left)), ast.Pow() | ast.LShift(), ast.Constant(int(right))):
                if 0 <= right <= 100 and abs(left) <= 1024:
                    yield left**right if isinstance(node.op, ast.Pow) else left << right


def _parsed(content: bytes) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(content)
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # The project's Python may be newer than ours.
        return None

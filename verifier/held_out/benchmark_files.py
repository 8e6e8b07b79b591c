"""Tells a benchmark's own files from the project's, and takes out the checks that only the original inputs pass."""

import ast
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from tasks.drivers.waggle_behaviour.altered_values import WORD
from tasks.fs.kinds import is_the_product
from tasks.fs.places import from_folder, from_top
from tasks.spec.load import Task

_CODE = re.compile(
    r"\.(?:py[cix]?|[ch](?:c|h|pp|xx)?|rs|go|[cm]?[jt]sx?|java|sh|bash|awk|sed|rb|pl|lua|php|zig|f90|cu)$"
)
_NO_DATA = re.compile(
    r"(?:^|/)(?:\.|node_modules/|[^/]*\.(?:egg|dist)-info/|(?:GNUm|[Mm])akefile$|(?:package(?:-lock)?|tsconfig)\.json$"
    r"|pom\.xml$|go\.(?:mod|sum)$)|\.(?:toml|ini|cfg|conf|lock|mk|jar|class|so|wasm)$"
)
_LITERALS = ("true", "false", "null", "none", "nan", "inf", "infinity", "xml", "version", "encoding", "utf")
"""Words of data formats, which a project's code need not name."""


def python_of_the_benchmark(task: Task) -> list[str]:
    """Return the Python files that call the project, and that no change can touch."""
    words = set(re.findall(r"[\w./-]+", task.spec.run.command))
    named = {from_top(task.spec.run.folder, path) for word in words for path in (word, f"{word.replace('.', '/')}.py")}
    fixed = (name for name in task.workspace if name.endswith(".py") and name not in task.baseline)
    return sorted(name for name in fixed if name in named or not is_the_product(name))


def data_files(task: Task, opened: Iterable[str]) -> list[str]:
    """Return the largest first. A file beside the project's code is part of it, and a change may well build it in."""
    homes = {PurePosixPath(name).parent for name in task.baseline} - {PurePosixPath()}

    def is_data(name: str) -> bool:
        content, is_executable = task.workspace[name]
        is_a_program = _CODE.search(name) or (is_executable and content.startswith((b"#!", b"\x7fELF")))
        is_a_part = is_the_product(name) and not homes.isdisjoint(PurePosixPath(name).parents)
        is_named = from_folder(task.spec.run.folder, name) in task.spec.run.command
        return not (is_a_program or _NO_DATA.search(name) or (is_a_part and not is_named))

    found = (name for name in opened if name in task.workspace and name not in task.baseline and is_data(name))
    return sorted(found, key=lambda name: (-len(task.workspace[name][0]), name))


def keywords(task: Task, of_the_benchmark: Iterable[str] = ()) -> list[str]:
    """Return the words that the project's code names, or these files too. In an input, they may have a meaning."""
    own = {name for name in task.workspace if _CODE.search(name) and is_the_product(name)}
    names = (own - set(python_of_the_benchmark(task))) | set(task.baseline) | set(of_the_benchmark)
    texts = [task.spec.run.command, *(task.workspace[name][0].decode(errors="replace") for name in names)]
    return sorted({word for text in texts for word in WORD.findall(text.lower())}.union(_LITERALS))


def without_checks(source: bytes) -> bytes:
    """Return Python that works out all that it did, and fails on no result. The two sides are compared instead."""
    try:
        tree = ast.parse(source)
        before = ast.unparse(tree)
        after = ast.unparse(_WithoutChecks().visit(tree))
    except (SyntaxError, ValueError, RecursionError):
        return source
    return source if after == before else f"{after}\n".encode()


class _WithoutChecks(ast.NodeTransformer):
    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        return ast.Expr(node.test)

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        if isinstance(node.value, ast.Call) and re.fullmatch(r"assert(?!Raises|Warns)\w*", _called(node.value)):
            return ast.Expr(ast.Tuple(node.value.args))
        return node

    def visit_If(self, node: ast.If) -> ast.AST:
        last = node.body[-1]
        exits = isinstance(last, ast.Expr) and isinstance(last.value, ast.Call) and _called(last.value) == "exit"
        is_a_check = any(isinstance(each, ast.NotEq | ast.Not) for each in ast.walk(node.test))
        if is_a_check and (exits or isinstance(last, ast.Raise)):
            node.body = [ast.Pass()]
        return self.generic_visit(node)


def _called(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]

"""Tells a project's own code from its tests, benchmarks, examples and tools, by the paths of its files."""

import re

_TEST = re.compile(
    r"(?:^|/)(?:(?:\w+[_-])?tests?|testing|testdata|__tests__|specs?|bench\w*|perf|fuzz\w*)/"
    r"|(?:^|[/._-])(?:tests?|spec|bench|benchmarks?)(?:[_.-][^/]*)?\.\w+$|(?-i:Test|Benchmark)s?\.java$",
    re.IGNORECASE,
)
_NOT_THE_PRODUCT = re.compile(
    r"(?:^|/)(?:docs?|examples?|samples?|vendor|third_?party|node_modules|\.\w+)/"
    r"|(?:^|/)(?:setup\.py|noxfile\.py|build\.rs|waggle_workload\.py|[^/]*\.config\.\w+|[^/]*\.d\.ts)$"
)


def is_a_test(name: str) -> bool:
    """Return whether the file's path marks it as a test or a benchmark."""
    return _TEST.search(name) is not None


def is_the_product(name: str, project: str = "") -> bool:
    """Return whether the file is none of the project's tests, examples, docs or tools.

    The `project`'s own folder may lie among the examples of its repository.
    """
    return not (is_a_test(name) or _NOT_THE_PRODUCT.search(name.removeprefix(f"{project}/")))

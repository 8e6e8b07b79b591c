"""`waggle init` on each usual kind of project: it finds the build and the tests, and both judge an edit."""

import os
import tomllib

import pytest

from tests.support.command import tool
from tests.support.toy import write
from waggle.scaffold.toolchains.python import without_runner

pytestmark = pytest.mark.usefixtures("namespaces")

MAIN = (
    '#include <stdio.h>\nint tested(void);\nint main(int n, char **v) { return n > 1 ? tested() != 7 : puts("x") < 0; }'
)
C = {"main.c": MAIN, "lib.c": "int tested(void) { return 7; }"}
EXTENSION = """
    #include <Python.h>
    #include "value.h"
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "quick"};
    PyMODINIT_FUNC PyInit_quick(void) {
        PyObject *made = PyModule_Create(&module);
        PyModule_AddIntConstant(made, "tested", VALUE);
        return made;
    }
"""
# The program to look for, the command, the editable file, and the project. Only its tests see the number 7.
PROJECTS = {
    "make": ("make", "./main", "lib.c", C | {"Makefile": b"main: main.o lib.o\ncheck: main\n\t./main test\n"}),
    "cmake": ("cmake", "build/main", "lib.c", C | {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.13)\nproject(p C)\nadd_executable(main main.c lib.c)\n"
        "enable_testing()\nadd_test(t main test)\n"}),
    "meson": ("meson", "_build/main", "lib.c", C | {
        "meson.build": "project('p', 'c')\ntest('t', executable('main', 'main.c', 'lib.c'), args: 'test')\n"}),
    "cargo": ("cargo", "target/release/p", "src/main.rs", {
        "Cargo.toml": '[package]\nname = "p"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/main.rs": 'fn main() { println!("x"); }\n#[test] fn t() { assert_eq!(7, 3 + 4); }\n'}),
    "go": ("go", "./p", "main.go", {
        "go.mod": "module p\ngo 1.19\n", "main.go": "package main\nconst tested = 7\nfunc main() { println() }\n",
        "main_test.go": 'package main\nimport "testing"\nfunc TestIt(t *testing.T) { if tested != 7 { t.Fail() } }\n'}),
    "node": ("npm", "node lib.js", "lib.js", {
        "package.json": '{"scripts": {"test": "node test.js"}}', ".gitignore": "node_modules",
        "node_modules/word/index.js": "module.exports = 'x'", "lib.js": "console.log(require('word')); exports.n = 7",
        "test.js": "require('assert').equal(require('./lib').n, 3 + 4)"}),
    "extension": ("cc", "python -c 'import quick; print(1)'", "value.h", {
        "quick.c": EXTENSION, "value.h": "#define VALUE 7\n",
        "test_it.py": "import quick\ndef test(): assert quick.tested == 7",
        "setup.py": "from setuptools import *\n"
        "setup(name='p', py_modules=[], ext_modules=[Extension('quick', ['quick.c'], optional=True)])"}),
}  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("kind", PROJECTS)
def test_the_build_and_the_tests_are_found_and_refuse_a_wrong_edit(waggle, tmp_path, kind):
    program, command, edited, files = PROJECTS[kind]
    env = {"PATH": f"{os.path.dirname(tool(program))}:{os.environ['PATH']}"}
    project = write(tmp_path / "project", files)
    made = waggle("init", "task", "--from", project, "--edit", edited, "--command", command, env=env)
    assert "\n  --check " in made.stdout and "that was chosen fails" not in made.stdout
    assert f"Tests: {'not counted' if kind in ('make', 'node') else '1 passed'}" in made.stderr
    (project / edited).write_text((project / edited).read_text().replace("7", "8"))
    assert waggle.json("verify", "task", "--candidate", project, status=1)["failure"] == "check"
    if kind == "extension":
        (project / edited).write_text("this is not C")
        assert waggle.json("verify", "task", "--candidate", project, status=1)["failure"] == "build"


@pytest.mark.slow
def test_tests_that_fail_are_left_out_only_if_the_user_says_so(waggle, tmp_path):
    project = write(tmp_path / "project", {"lib.py": "print(1)", "test_lib.py": "def test(): assert False"})
    flags = "--from", project, "--edit", "lib.py", "--command", "python lib.py"
    assert "leave them out with --check ''" in waggle("init", "task", *flags, status=2).stdout
    assert "pytest" in tomllib.loads((tmp_path / "task/task.toml").read_text())["run"]["check"]
    assert "they were left out" in waggle("init", "untested", *flags, "--check", "").stderr


def test_a_tool_outside_the_system_is_shown_without_the_secrets_beside_it(waggle, tmp_path):
    files = {"kit/bin/greet": '#!/bin/sh\ncat "${0%/*}/../share/word"; ! cat "${0%/*}/../token"', "kit/share/word": "x"}
    write(tmp_path, files | {"kit/token": "decoy", "project/a.sh": "greet"})
    (tmp_path / "kit/bin/greet").chmod(0o755)
    env, flags = {"PATH": f"{tmp_path}/kit/bin:{os.environ['PATH']}"}, ("--from", "project", "--edit", "a.sh")
    assert "--tool greet" in waggle("init", "hidden", *flags, "--command", "sh a.sh", env=env, status=2).stderr
    waggle("init", "by flag", *flags, "--command", "sh a.sh", "--tool", "kit/bin/greet")
    waggle("init", "by name", *flags, "--command", "greet && sh a.sh", env=env)


def test_a_missing_toolchain_is_named(waggle, tmp_path):
    write(tmp_path, {"project/go.mod": "module p", "project/main.go": "package main", "bin/other": ""})
    (tmp_path / "bin/git").symlink_to(tool("git"))
    flags = "--from", "project", "--edit", "main.go", "--command", "./p"
    assert "install Go" in waggle("init", "task", *flags, env={"PATH": str(tmp_path / "bin")}, status=2).stdout


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("uv run pytest -q && poetry run python a.py", "pytest -q && python a.py"),
        ("uv run bench.py", "uv run bench.py"),
        ("uv run --extra fast pytest", "uv run --extra fast pytest"),
    ],
)
def test_a_runner_is_dropped_only_where_that_changes_nothing(written, kept):
    assert without_runner(written) == kept


@pytest.mark.slow
def test_a_package_with_a_build_of_its_own_keeps_its_tests_and_one_without_tests_is_told(waggle, tmp_path):
    project = write(tmp_path / "project", C | {"pyproject.toml": "", "bench.py": "import os; os.system('./main')"})
    flags = "--from", project, "--edit", "main.c", "--command", "python bench.py", "--build", "cc -o main *.c"
    assert "the project has none" in waggle("init", "untested", *flags).stderr
    write(project, {"test_it.py": "def test(): pass"})
    made = waggle("init", "tested", *flags).stdout
    assert "--check 'python -m pytest" in made and "No tests" not in made

"""The workspace is the whole repository, and commands start in the user's folder."""

import sys
from dataclasses import replace

import pytest

from tasks.fs.places import project_folder
from tasks.fs.stand_ins import links_of
from tasks.sandbox.base import NO_SANDBOX
from tests.support.repository import repository
from tests.support.toy import write
from waggle.config.project_flags import ProjectOptions
from waggle.prove.revisions import benchmark_files, read_revisions
from waggle.scaffold.place import Place, locate
from waggle.scaffold.project import draft_project
from waggle.scaffold.toolchains.editable_installs import installed_in_place
from waggle.scaffold.trial import trial

MEMBERS = {
    "a/pyproject.toml": "",
    "a/bench.py": "import lib, shared\nprint(lib.N + shared.N)\n",
    "a/lib.py": "N = 1\n",
    "b/src/shared/__init__.py": "N = 2\n",
}


def files(*names):
    return dict.fromkeys(names, (b"", False))


def drafted(root, sandbox=NO_SANDBOX, **options):
    options = ProjectOptions(**{"check": "", "python": sys.executable} | options)
    return draft_project(root, root / ".waggle", options, sandbox)


@pytest.mark.parametrize(
    ("folder", "names", "project"),
    [
        ("a/src", ["Cargo.toml", "a/Cargo.toml", "a/src/lib.rs"], "a"),
        ("benchmarks", ["pyproject.toml", "benchmarks/run.py", "lib.py"], ""),
        ("benchmarks", ["benchmarks/run.py", "lib.py"], ""),
        ("tool", ["pyproject.toml", "tool/lib.py", "tool/test_lib.py"], "tool"),
        ("tool", ["tool/lib.py", "other/test_lib.py"], "tool"),
        ("src", ["Makefile", "src/CMakeLists.txt", "src/a.c"], ""),
    ],
)
def test_a_folder_belongs_to_the_nearest_project(folder, names, project):
    assert project_folder(folder, files(*names)) == project


def test_a_folder_stands_alone_if_it_is_ignored_or_its_repository_is_the_home(tmp_path, monkeypatch):
    top = repository(tmp_path / "top", {"a/x": "", "ignored/x": "", ".gitignore": "ignored\n"})
    assert (locate(top / "a"), locate(top / "ignored")) == (Place(top, "a"), Place(top / "ignored"))
    monkeypatch.setenv("HOME", str(top))
    assert locate(top / "a") == Place(top / "a")


def test_a_folder_of_a_repository_that_is_too_large_stands_alone(tmp_path, monkeypatch):
    top = repository(tmp_path / "top", {"a/x": "", "large": "x" * 100})
    monkeypatch.setattr("waggle.scaffold.place.MAX_FOLDER_SIZE", 50)
    assert locate(top / "a").top == top / "a" and "too large" in locate(top / "a").note


def test_a_command_starts_in_the_users_folder_and_reaches_a_sibling(tmp_path, sandbox):
    top = repository(tmp_path / "top", MEMBERS)
    draft = drafted(top / "a", sandbox, command="python bench.py", edit=("lib.py", "../b/src/shared/*.py"))
    assert (draft.run.folder, draft.patch_prefix) == ("a", "")
    assert sorted(draft.editable_files) == ["a/lib.py", "b/src/shared/__init__.py"]
    assert trial(draft, sandbox).printed == "3\n"


def test_inputs_are_named_from_the_users_folder(tmp_path, sandbox):
    top = repository(tmp_path / "top", MEMBERS | {f"corpus/{n}.txt": f"input {n}" for n in range(3)})
    draft = drafted(top / "a", sandbox, command="cat ../corpus/*", inputs="../corpus/*", edit=("lib.py",))
    assert len(draft.judge_files) == 3 and not any(name.startswith("corpus/") for name in draft.workspace)
    assert trial(draft, sandbox).printed in ("input 0", "input 1", "input 2")


def test_a_function_and_its_generator_are_named_from_the_users_folder(tmp_path, sandbox):
    work = "import time\ndef work(n):\n    time.sleep(0.02)\n    return n\n"
    top = repository(tmp_path / "top", {"a/lib.py": work, "tools/make.py": "def number(seed):\n    return seed\n"})
    draft = drafted(top / "a", sandbox, call="lib.py:work", make_input="../tools/make.py:number", edit=("lib.py",))
    assert trial(draft, sandbox).score > 0.02


def test_the_build_and_the_tests_of_the_project_above_run_in_its_folder(tmp_path):
    makefile = {"Makefile": "all:\ncheck:\n", "a.c": "", "bench/run.sh": ""}
    top = repository(tmp_path / "top", makefile)
    run = drafted(top / "bench", command="sh run.sh", edit=("../a.c",), check=None).run
    assert (run.build, run.check) == ("(cd .. && { make; })", "(cd .. && { make check; })")


def test_both_revisions_are_whole_and_the_benchmark_is_named_from_the_users_folder(tmp_path):
    top = repository(tmp_path / "top", MEMBERS | {"a/run.py": "", "run.py": "", "a/data/x": "", "data/x": ""})
    base, head = read_revisions("HEAD", top / "a")
    assert base.files == head.files and "b/src/shared/__init__.py" in base.files
    options, shadowed = ProjectOptions(command="python run.py data"), {**head.files, **files("a/timeit.py")}
    held = benchmark_files(options, base.files, shadowed, "a")
    assert held == {"a/run.py", "a/data/x", "a/bench.py", "a/timeit.py"}
    assert benchmark_files(replace(options, benchmark=("../data",)), base.files, head.files, "a") == {"data/x"}


def test_the_packages_of_an_npm_workspace_are_the_copies(tmp_path):
    manifests = {"package.json": "{}", "core/package.json": "{}", "app/package.json": "{}", "core/index.js": ""}
    top = repository(tmp_path / "top", manifests)
    write(top, {".git/info/exclude": "node_modules\n", "node_modules/@us/other/index.js": ""})
    (top / "node_modules/@us/core").symlink_to("../../core")
    draft = drafted(top / "app", command="node -e 1", edit=("../core/index.js",))
    assert links_of(draft.workspace) == {
        "node_modules/@us/core": "../../core",
        "node_modules/@us/other": str(top / "node_modules/@us/other"),
    }
    assert str(top / "node_modules") in draft.run.readable and str(top / "core") not in draft.run.readable


def test_what_is_installed_in_place_is_found_only_within_the_repository(tmp_path):
    packages = {
        "b.pth": f"import os\n{tmp_path}/top/b/src\n/elsewhere\n",
        "__editable___c_finder.py": f"MAPPING: dict[str, str] = {{'c': '{tmp_path}/top/libs/c'}}\n",
    }
    write(tmp_path / "env/lib/python3.11/site-packages", packages)
    assert installed_in_place([tmp_path / "env"], tmp_path / "top") == ["b/src", "libs"]


def test_a_command_is_run_by_bash(tmp_path, sandbox):
    top = repository(tmp_path / "top", {"a.sh": "N=(4 5)\n"})
    draft = drafted(top, sandbox, command="source a.sh; [[ -n $N ]] && echo {1..3} ${N[1]}", edit=("a.sh",))
    assert trial(draft, sandbox).printed == "1 2 3 5\n"

"""When `waggle prove` may answer `same` without timing, and when it must refuse."""

import sys

import pytest

from tasks.spec.load import Task
from tasks.spec.task_toml import Spec
from waggle.errors import BadInput
from waggle.prove.reach import reach

NAMES = "bench.py lib/__init__.py lib/cold.py lib/fast.c README.md setup.py data.csv tests/test_a.py web/a.ts"
BASE = dict.fromkeys(NAMES.split(), (b"old", False))
SPEC = Spec(
    name="t",
    description="t",
    editable=["lib/*"],
    metric={"name": "s", "goal": "minimize", "source": "wall_time"},
    run={"command": "python bench.py", "python": sys.executable},
    judge={"same_output": True},
)
OPENED = {"bench.py": "1", "lib/__init__.py": "1"}


def seen(*changed, of_base=OPENED, of_head=OPENED):
    return reach(Task(SPEC, BASE, {}), Task(SPEC, BASE | dict.fromkeys(changed, (b"new", False)), {}), of_base, of_head)


@pytest.mark.parametrize("name", ["README.md", "lib/cold.py", "tests/test_new.py", "tests/test_a.py", "web/a.ts"])
def test_a_change_to_what_the_benchmark_never_opens_is_the_same_at_once(name):
    assert name in seen(name).why_the_same


@pytest.mark.parametrize(
    "name", ["lib/__init__.py", "setup.py", "data.csv", "requirements.txt", "pyproject.toml", ".waggle/link/lib/a.py"]
)
def test_code_that_runs_a_build_file_and_data_are_always_timed(name):
    assert not seen(name).why_the_same


def test_a_build_that_differs_is_timed_and_the_files_that_never_ran_are_named():
    old, new = (OPENED | {"lib/fast.so": digest} for digest in "12")
    assert seen("lib/fast.c", "lib/cold.py", "README.md", of_base=old, of_head=new) == ("", ("lib/cold.py",))


def test_a_kept_file_that_the_build_has_written_anew_is_timed():
    assert not seen("lib/cold.py", of_head=OPENED | {"lib/__init__.py": "2"}).why_the_same


def test_a_deleted_module_is_timed_since_the_base_may_need_it_on_another_case():
    rest = {name: file for name, file in BASE.items() if name != "lib/cold.py"}
    assert not reach(Task(SPEC, BASE, {}), Task(SPEC, rest, {}), OPENED, OPENED).why_the_same


def test_a_new_module_that_nothing_opens_is_timed_since_its_folder_may_be_listed():
    assert not seen("lib/new.py").why_the_same


def test_a_new_module_that_only_the_head_loads_is_timed():
    assert not seen("lib/new.py", of_head=OPENED | {"lib/new.py": "1"}).why_the_same


def test_nothing_is_concluded_if_the_opened_files_are_not_known():
    assert seen("README.md", of_head=None) is None


@pytest.mark.parametrize(("name", "words"), [("lib/fast.c", "--build"), ("pytest/__init__.py", "installed")])
def test_a_change_whose_code_comes_from_elsewhere_is_refused(name, words):
    with pytest.raises(BadInput, match=words):
        seen(name)

"""The Python that a project gets, and what a repository cannot do by that way."""

import base64
import hashlib
import os
import platform
import sys
import venv
from pathlib import Path

import pytest

from tasks.sandbox.interpreter import interpreter
from tasks.spec.task_toml import Run
from tests.support.repository import git, repository
from tests.support.toy import write
from waggle.errors import BadInput
from waggle.scaffold.users_python import users_python

REAL = Path(os.path.realpath(sys.executable))


def script(path, text):
    write(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)
    return path


def environment(folder):
    venv.create(folder, symlinks=True)
    return folder


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_VERSION", "ASDF_PYTHON_VERSION", "PYTHONUSERBASE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return repository(tmp_path / "project", {"lib.py": ""})


@pytest.fixture
def first_on_path(monkeypatch):
    return lambda folder: monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


@pytest.fixture
def choose(project, sandbox):
    return lambda command="python bench.py", **keys: users_python(project, Run(command=command, **keys), sandbox)


@pytest.fixture
def decoy(tmp_path):
    yield tmp_path / "decoy"
    assert not (tmp_path / "decoy").exists()


def test_each_name_is_looked_up_as_the_shell_would_and_the_choice_is_told(choose, tmp_path, first_on_path):
    assert choose().program is None and "pytest" in choose().installed
    one, other = environment(tmp_path / "one"), environment(tmp_path / "other")
    (other / "bin/python3").unlink()
    (other / "bin/python").unlink()
    (other / "bin/python3").symlink_to(REAL)
    first_on_path(one / "bin")
    first_on_path(other / "bin")
    found = choose()
    assert (found.program, found.installed) == (f"{one}/bin/python", ())
    assert f"Python {platform.python_version()} ({one}/bin/python)" in found.note
    assert choose("cd x && python3 bench.py").program == f"{other}/bin/python3"


def test_the_projects_environment_comes_before_the_active_one(choose, project, tmp_path, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", str(environment(tmp_path / "active")))
    assert choose().program == f"{tmp_path}/active/bin/python"
    environment(project / ".venv")
    assert choose().program == f"{project}/.venv/bin/python"


@pytest.mark.parametrize(
    ("versions", "file", "line"),
    [("versions", ".python-version", ""), ("installs/python", ".tool-versions", "python ")],
)
def test_a_shim_is_followed_but_never_run(choose, project, tmp_path, first_on_path, decoy, versions, file, line):
    first_on_path(script(tmp_path / "manager/shims/python", f"touch {decoy}").parent)
    installed = tmp_path / "manager" / versions
    for version in ("3.9.2", "3.9.18"):
        environment(installed / version)
    for wanted, version in (("3.9.2", "3.9.2"), ("3.9", "3.9.18")):
        (project / file).write_text(f"# A comment\n{line}{wanted}\n")
        assert choose().program == f"{installed}/{version}/bin/python"
    assert choose(python=f"{tmp_path}/manager/shims/python").program == f"{installed}/3.9.18/bin/python"
    (project / file).write_text(f"{line}system\n")
    assert choose().program is None
    (project / file).write_text(line + os.path.relpath(environment(project / "theirs/own"), installed))
    with pytest.raises(BadInput, match="not installed"):
        choose()


def test_an_environment_that_git_tracks_is_passed_over_or_refused(choose, project, monkeypatch):
    environment(project / "docs")
    git(project, "add", "--force", "docs/pyvenv.cfg")
    assert choose().program is None
    monkeypatch.setenv("VIRTUAL_ENV", str(project / "docs"))
    with pytest.raises(BadInput, match="git tracks"):
        choose()


def test_an_interpreter_is_asked_only_in_the_sandbox_and_without_keys(choose, project, decoy, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "decoy_key")
    write(project, {"env/pyvenv.cfg": ""})
    script(project / "env/bin/python", f"touch {decoy}; echo 3.1.4 pytest $OPENAI_API_KEY")
    assert choose().installed == ("pytest",)
    script(project / "env/bin/python", "echo no such luck >&2; exit 1")
    with pytest.raises(BadInput, match=r"no such luck.*--python"):
        choose()


def test_an_environment_cannot_name_what_the_sandbox_shows(choose, project, tmp_path):
    home = write(tmp_path / "home", {"secret": "", "lib/python3.9/os.py": "", "work/secret": ""})
    for name, named, shown in (("a", home / "work", []), ("b", home, [f"{home}/lib/python3.9"])):
        write(tmp_path / name, {"pyvenv.cfg": f"home = {named}/bin\n"})
        program = script(tmp_path / name / "bin/python", f"""echo '["{home}", "{home}"]'""")
        assert interpreter(str(program)).folders == (str(tmp_path / name), *shown)
    write(project, {"env/pyvenv.cfg": f"home = {project}/bin\n", "lib/python3.9/os.py": ""})
    script(project / "env/bin/python", "echo 3.1.4")
    with pytest.raises(BadInput, match="all of the project's files would show"):
        choose()


def test_the_users_own_packages_are_found(choose, tmp_path, first_on_path):
    packages = tmp_path / "home/.local/lib" / REAL.name / "site-packages"
    write(packages, {"pytest_benchmark.py": ""})
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python").symlink_to(REAL)
    first_on_path(tmp_path / "bin")
    found = choose()
    assert "pytest_benchmark" in found.installed and found.readable == (str(packages),)


def test_poetry_is_not_started_in_the_project(choose, project, tmp_path, first_on_path, decoy):
    write(project, {"poetry.lock": ""})
    poetry = script(tmp_path / "bin/poetry", f"[ -e poetry.lock ] && touch {decoy}; echo {tmp_path}/envs")
    first_on_path(poetry.parent)
    name = "lib-" + base64.urlsafe_b64encode(hashlib.sha256(bytes(project)).digest()).decode()[:8]
    for each in ("lib-AAAAAAAA-py3.9", f"{name}-py3.10", f"{name}-py3.9"):
        environment(tmp_path / "envs" / each)
    write(tmp_path, {"envs/envs.toml": f'[{name}]\nminor = "3.9"\n'})
    assert choose().program == f"{tmp_path}/envs/{name}-py3.9/bin/python"

"""What a project remembers: how it is read, joined with flags, chosen for a proof, and saved."""

import os
import tomllib
from dataclasses import replace

import pytest

from tasks.errors import TaskError
from tasks.sandbox.base import NO_SANDBOX
from tests.support.repository import repository
from tests.support.toy import write
from waggle.config.project_flags import ProjectOptions
from waggle.config.settings import read_settings
from waggle.errors import BadInput
from waggle.prove.question import read_question
from waggle.prove.revisions import Revision
from waggle.prove.settings import benchmarks_of
from waggle.scaffold import remembered
from waggle.scaffold.project import draft_project

NONE = ProjectOptions()
IGNORE = {".gitignore": "ignored\n"}
FILE = """check = "pytest"
accept = "lib.a"
max-slowdown = "3%"

[benchmarks.parse]
command = "python parse.py"
tolerance = 1e-9

[benchmarks.dump]
call = "lib:dump"
record = true
check = ""
accept = ["lib.b"]
"""


def chosen(root, typed=NONE, name=None):
    found = remembered.choose(remembered.in_folder(root), typed, name)
    return {each.name: replace(each.options, remembered=()) for each in found}


@pytest.mark.parametrize(
    "files",
    [
        {"waggle.toml": FILE, "pyproject.toml": "[project]\nname = 'waggle-user'\n"},
        {"waggle.toml": "\ufeffgroups = 2\n" + FILE.replace("\n", "\r\n"), "pyproject.toml": "not TOML"},
        {"pyproject.toml": "[tool.waggle]\n" + FILE.replace("[bench", "[tool.waggle.bench"), "waggle.toml": "seed = 1"},
    ],
)
def test_either_file_gives_each_benchmark_the_shared_keys_and_its_own(tmp_path, monkeypatch, files):
    monkeypatch.chdir(write(tmp_path, files))
    shared = ProjectOptions(check="pytest", accept=("lib.a",), max_slowdown="3%")
    assert chosen(tmp_path) == {
        "parse": replace(shared, command="python parse.py", tolerance=1e-9),
        "dump": replace(shared, call="lib:dump", record=True, check="", accept=("lib.a", "lib.b")),
    }
    assert read_settings().sandbox == "auto"  # No key of the project needs `waggle allow`.


def test_a_flag_overrides_a_key_or_adds_to_a_list_and_a_command_replaces_the_benchmarks(tmp_path):
    write(tmp_path, {"waggle.toml": FILE})
    parse = chosen(tmp_path, ProjectOptions(check="", tolerance=0.0, accept=("x",)), "parse")["parse"]
    assert (parse.check, parse.tolerance, parse.accept) == ("", 0.0, ("lib.a", "x"))
    ((name, typed),) = chosen(tmp_path, ProjectOptions(command="other")).items()
    assert (name, typed.command, typed.check, typed.tolerance) == ("", "other", "pytest", None)
    with pytest.raises(BadInput, match='did you mean "parse"'):
        chosen(tmp_path, name="pars")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("python = '/tmp/x'", "not for a repository to set; remove it, and give --python"),
        ("readable = ['/home']", "not for a repository"),
        ("[benchmarks.a]\ncommand = 'x'\ntool = ['x']", "not for a repository"),
        ("env = ['AWS_SECRET_ACCESS_KEY']", "write NAME=VALUE for PYTHONPATH"),
        ("env = ['PYTHONPATH']", "write NAME=VALUE for PYTHONPATH"),
        ("env = ['LD_PRELOAD=x.so']", "write NAME=VALUE for PYTHONPATH"),
        ("command = 'x'", r"put it under \[benchmarks.NAME\]"),
        ("[benchmarks.a]\ncommand = 'x'\nmin_gain = '1%'", "above their tables"),
        ("[benchmarks.a]\ncomand = 'x'", 'did you mean "command"'),
        ("[benchmarks.a]\ncheck = 'x'", "must say what to time"),
        ("[benchmarks.'a b']\ncommand = 'x'", "letters, digits"),
        ("max_slowdown = 5", 'such as "5%"'),
        ("max_slowdown = '5%'\nmax-slowdown = '6%'", "keep one"),
        ("check = pytest", "not valid TOML"),
    ],
)
def test_a_key_that_is_wrong_or_unsafe_is_refused_with_its_cure(tmp_path, text, said):
    with pytest.raises((BadInput, TaskError), match=said):
        chosen(write(tmp_path, {"waggle.toml": text}))


def test_two_files_that_both_describe_the_project_are_refused(tmp_path):
    with pytest.raises(BadInput, match="keep one"):
        chosen(write(tmp_path, {"waggle.toml": FILE, "pyproject.toml": "[tool.waggle]\ncheck = ''"}))


@pytest.mark.parametrize(
    "keys",
    [
        "command = 'cat {outside}/decoy.py'",
        "command = 'cat {outside}/decoy.uv run py'",
        "command = 'x'\ncheck = 'cat ../outside/decoy.py'",
        "call = '{outside}/decoy.py:f'\nrecord = true",
        "call = 'lib:f'\nmake_input = 'ignored/local.py:f'",
        "command = 'x'\ninputs = '{outside}/*'",
        "command = 'x'\ninputs = './~/*'",
        "command = 'x'\ninputs = '../outside/*'",
        "command = 'x'\ninputs = 'link/*'",
        "command = 'x'\ninputs = 'ignored/*'",
        "command = 'x'\ninputs = 'linked'",
        "command = 'x'\ninputs = '.git/*'",
    ],
)
def test_the_file_cannot_bring_in_what_the_repository_does_not_hold(tmp_path, monkeypatch, keys):
    outside, root = tmp_path / "outside", write(tmp_path / "lib", {"linked/a": "1", "linked/b": "2", "~/a": ""})
    monkeypatch.setenv("HOME", str(write(outside, {"decoy.py": "private", "b": "1", "c": "2"})))
    (root / "link").symlink_to(outside)
    (root / "linked/c").symlink_to(outside / "decoy.py")
    repository(root, {"lib.py": "", "ignored/local.py": "private", "ignored/b": "1", "ignored/c": "2", **IGNORE})
    with pytest.raises(BadInput, match="reaches beyond the files that git keeps"):
        drafted(root, keys.format(outside=outside))


def drafted(root, keys, typed=NONE):
    write(root, {"waggle.toml": f"edit = 'lib.py'\n[benchmarks.a]\n{keys}"})
    ((_, options),) = remembered.choose(remembered.in_folder(root), typed, None)
    return draft_project(root, root / ".waggle", options, NO_SANDBOX)


def test_committed_inputs_are_taken_but_only_a_typed_command_makes_a_program_readable(tmp_path, monkeypatch):
    program = write(tmp_path / "tools/bin", {"decoy-tool": "#!/bin/sh\n"}) / "decoy-tool"
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    root = repository(tmp_path / "lib", {"lib.py": "", "data/a": "1", "data/b": "2", "data/c": "3"})
    keys = "command = 'true'\ninputs = 'data/*'\ncheck = 'decoy-tool'"
    with pytest.raises(BadInput, match="give --tool decoy-tool"):
        drafted(root, keys)
    for typed in (ProjectOptions(check="decoy-tool"), ProjectOptions(tool=("decoy-tool",))):
        draft = drafted(root, keys, typed)
        assert len(draft.judge_files) == 3 and "tools" in str(draft.run.readable)


def for_a_proof(root, old, new, typed=NONE):
    base, head = (
        Revision(name, None, {"waggle.toml": (text.encode(), False)}) for name, text in (("main", old), ("pr", new))
    )
    named, notes, _ = benchmarks_of(root, base, head, typed, None)
    return dict(named), " ".join(notes)


def test_a_proof_takes_the_bases_settings_and_shows_what_the_head_would_change(tmp_path):
    looser = FILE.replace('"3%"', '"90%"').replace('["lib.b"]', '["lib.b", "lib.c"]')
    named, notes = for_a_proof(tmp_path, FILE, looser)
    assert (named["dump"].max_slowdown, named["dump"].accept) == ("3%", ("lib.a", "lib.b"))
    assert "max_slowdown = '90%'" in notes and "would also accept these differences in behaviour: lib.c." in notes
    assert for_a_proof(tmp_path, FILE, FILE)[1] == ""
    assert "behaviour: lib.b." in for_a_proof(tmp_path, FILE, FILE.replace('"lib.a"', '["lib.a", "lib.b"]'))[1]
    assert "|| true" in for_a_proof(tmp_path, FILE, FILE.replace("pytest", f"pytest{' ' * 900}|| true"))[1]
    named, notes = for_a_proof(tmp_path, FILE, "broken =")
    assert len(named) == 2 and "cannot be read" in notes


def test_a_change_that_puts_its_own_benchmark_in_place_of_the_bases_suite_is_known_as_such(tmp_path):
    suite = {"a_test.go": (b"func BenchmarkA(b *testing.B) {}", False), "go.mod": (b"module a", False)}
    head = Revision("pr", None, {"waggle.toml": (FILE.encode(), False)})
    found = [benchmarks_of(tmp_path, Revision("main", None, files), head, NONE, None) for files in ({}, suite)]
    assert [each.sets_the_base_aside for each in found] == [False, True]


@pytest.mark.parametrize(
    ("keys", "most"),
    [
        ({}, 0.02),
        ({"min_gain": "5%"}, 0.02),
        ({"max_slowdown": "7%"}, 0.07),
        ({"goal": "memory", "max_slowdown": "7%"}, 0.02),
    ],
)
def test_a_gate_always_limits_a_loss_of_the_goal(keys, most):
    assert read_question(ProjectOptions(**keys), 1, is_a_gate=True).max_loss == most
    assert read_question(ProjectOptions(goal="memory", max_slowdown="9%"), 1).max_loss == 0.02


def test_a_benchmark_can_take_back_what_is_allowed_to_all(tmp_path):
    write(tmp_path, {"waggle.toml": f"allow_changed_output = true\n{FILE}allow_changed_output = false"})
    assert [each.allow_changed_output for each in chosen(tmp_path).values()] == [True, False]


def save(root, name, typed):
    remembered.save(root, name, typed, typed)


def test_saving_again_keeps_the_benchmarks_other_keys_and_changes_no_other_benchmark(tmp_path, capsys):
    before = chosen(write(tmp_path, {"waggle.toml": FILE}))
    save(tmp_path, "parse", ProjectOptions(suite="pytest b", max_slowdown="50%"))
    with pytest.raises(BadInput, match="one goal"):
        save(tmp_path, "third", ProjectOptions(command="x", goal="memory"))
    assert chosen(tmp_path) == before | {"parse": replace(before["parse"], command=None, suite="pytest b")}
    assert "other benchmarks: --max-slowdown." in capsys.readouterr().err


def test_the_heads_settings_count_only_if_nothing_else_says_what_to_time(tmp_path):
    named, notes = for_a_proof(tmp_path, "", FILE)
    assert len(named) == 2 and "main has no settings" in notes and "accepts these differences" in notes
    typed = ProjectOptions(command="mine")
    assert for_a_proof(tmp_path, "", FILE, typed)[0] == {"": typed}


@pytest.mark.parametrize(
    ("files", "file"),
    [
        ({}, "waggle.toml"),
        ({"waggle.toml": "# Mine.\ngroups = 2"}, "waggle.toml"),
        (
            {"pyproject.toml": "# Mine.\r\n[tool.a]\r\nb = 1\r\n\r\n[project]\r\n\r\n[tool.c]\r\nd = 2\r\n"},
            "pyproject.toml",
        ),
        ({"pyproject.toml": "# Mine.\n[project]\nname = 'x'"}, "pyproject.toml"),
    ],
)
def test_what_is_saved_is_read_back_and_the_rest_of_the_file_stays(tmp_path, capsys, files, file):
    write(tmp_path, files)
    first = ProjectOptions(
        command='python b.py "x"', check="pytest", ignore_lines=(r"^\d+ s",), env=("PYTHONPATH=src",)
    )
    first, second = replace(first, max_slowdown="2%"), ProjectOptions(suite="pytest bench", check="")
    save(tmp_path, "first", replace(first, python="/opt/python", env=(*first.env, "TOKEN=secret")))
    save(tmp_path, "v1.2", second)
    assert chosen(tmp_path) == {"first": first, "v1.2": replace(second, max_slowdown="2%")}
    saved = (tmp_path / file).read_bytes().decode()
    assert "secret" not in saved and "--python, --env" in capsys.readouterr().err
    assert set(files.get(file, "").splitlines()) <= {"", *saved.splitlines()} and tomllib.loads(saved)
    assert saved.count("\r\n") in (0, saved.count("\n"))


def test_nothing_is_saved_through_a_link(tmp_path):
    decoy, root = write(tmp_path, {"decoy": ""}) / "decoy", write(tmp_path / "lib", {"a": ""})
    (root / "waggle.toml").symlink_to(decoy)
    with pytest.raises(BadInput, match="a link leads"):
        save(root, "a", ProjectOptions(command="x"))
    assert decoy.read_text() == ""

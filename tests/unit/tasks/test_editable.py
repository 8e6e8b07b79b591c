"""Which files make a snapshot."""

import os
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evidence_board import snapshots
from tasks.errors import RefusedFile
from tasks.fs import editable
from tasks.fs.capture import Selection, capture
from tasks.fs.editable import check_snapshot, is_editable
from tasks.fs.folders import read_folder, remove, scratch, walk, write_files
from tasks.fs.stand_ins import read_workspace, write_workspace
from tests.support.toy import write


@pytest.mark.parametrize(
    ("pattern", "name", "expected"),
    [
        ("*.py", "a.py", True),
        ("*.py", "src/a.py", False),
        ("src/**/*.py", "src/a.py", True),
        ("src/**/*.py", "src/x/y/a.py", True),
        ("src", "src/x/a.c", True),
        ("**", "src/conftest.py", False),
        ("**", "sitecustomize/__init__.py", False),
        ("**", "__pycache__/a.pyc", False),
        ("conftest.py", "conftest.py", True),
    ],
)
def test_globs_cover_what_they_say_but_no_hook(pattern, name, expected):
    assert is_editable(name, [pattern]) == expected


def test_new_deleted_and_executable_files_are_carried_and_the_rest_is_named(tmp_path):
    write(tmp_path, {"src/old": "old", "src/kept": "kept", "fixed": "fixed", "gone": "", "same": ""})
    workspace = read_folder(tmp_path, 1000)
    write(tmp_path, {"src/new/tool": "new", "fixed": "mixed", "notes": ""})
    (tmp_path / "src/new/tool").chmod(0o755)
    (tmp_path / "src/old").unlink()
    (tmp_path / "gone").unlink()
    captured = capture(tmp_path, Selection(["src"], workspace))
    assert captured.files == {"src/kept": (b"kept", False), "src/new/tool": (b"new", True)}
    assert captured.left_out == ["fixed", "gone", "notes"]


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda path: path.symlink_to("../decoy"), "symbolic link"),
        (os.mkfifo, "FIFO"),
        (lambda path: path.write_bytes(bytes(editable.MAX_FILE_SIZE + 1)), "past the limit of 8 MiB"),
        (lambda path: write(path, dict.fromkeys("abcde", bytes(editable.MAX_FILE_SIZE))), "more than 32 MiB"),
        (lambda path: write(path, dict.fromkeys(map(str, range(2001)), "")), "more than 2,000"),
    ],
)
def test_what_cannot_be_a_snapshot_is_refused_with_the_reason(tmp_path, make, reason):
    make(tmp_path / "file")
    with pytest.raises(RefusedFile, match=reason):
        capture(tmp_path, Selection(["**"], {}))


def test_leftovers_stay_out_and_are_named(tmp_path):
    ignoring = {".gitignore": b"\xef\xbb\xbf*.log\r\n!\r\nout/\r\n", "src/.gitignore": "!kept.log", "src/old.bak": ""}
    workspace = read_folder(write(tmp_path, ignoring), 1000)
    leftovers = ["src/a.py.bak", "src/a.py~", "src/out/x.py", "src/run.log"]
    write(tmp_path, dict.fromkeys([*leftovers, "src/kept.log", "src/a\u202fb.py", "src/a\nb", "src/made/x.c"], ""))
    captured = capture(tmp_path, Selection(["src"], workspace, made_by_setup={"src/made"}))
    assert captured.files.keys() == {"src/.gitignore", "src/old.bak", "src/kept.log", "src/a\u202fb.py"}
    assert (captured.leftovers, captured.left_out) == (leftovers, ["'src/a\\nb'"])


def listing(root):
    paths = (root / name for name, _ in walk(root, folders=True))
    return {p.relative_to(root): os.readlink(p) if p.is_symlink() else p.is_dir() or p.read_bytes() for p in paths}


NAMES = st.binary(min_size=1, max_size=4).filter(lambda name: name.strip(b".") and not set(name) & set(b"/\0"))


@settings(max_examples=30)
@given(st.dictionaries(NAMES, st.tuples(st.sampled_from(["file", "link", "folder"]), NAMES), max_size=5))
def test_whatever_a_folder_holds_travels_as_plain_files_and_comes_back(entries):
    with scratch() as one, scratch() as other:
        for name, (kind, inner) in entries.items():
            path = one / os.fsdecode(name) / os.fsdecode(inner)
            path.parent.mkdir()
            {"file": partial(path.write_bytes, name), "link": partial(os.symlink, name, path)}.get(kind, path.mkdir)()
        workspace = read_workspace(one, 2**20)
        name, objects = snapshots.pack(workspace)
        assert snapshots.listing(name, objects[name]).keys() == workspace.keys()
        write_workspace(other, workspace)
        assert listing(other) == listing(one)
        assert capture(other, Selection(["none"], workspace)).left_out == []


@pytest.mark.parametrize("name", ["../decoy", "/decoy", "a/../../decoy", "a//b"])
def test_a_path_that_leaves_the_workspace_is_refused(name):
    with pytest.raises(RefusedFile, match="not a path inside"):
        check_snapshot({name: (b"", False)}, ["**"])


def test_writing_never_goes_through_a_link(tmp_path):
    write(tmp_path, {"decoy/file": "decoy", "work/other": ""})
    (tmp_path / "work/folder").symlink_to("../decoy")
    (tmp_path / "work/file").symlink_to("../decoy/file")
    write_files(tmp_path / "work", {"folder/file": (b"new", False), "file": (b"new", False)})
    assert (tmp_path / "decoy/file").read_text() == "decoy"
    assert (tmp_path / "work/folder/file").read_text() == "new"


def test_a_locked_and_deeply_nested_folder_is_removed(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "work", {"locked/file": ""}))
    os.chmod("locked", 0)
    for _ in range(1200):
        os.mkdir("d")
        os.chdir("d")
    os.chdir(tmp_path)
    remove(tmp_path / "work")
    assert not (tmp_path / "work").exists()


_PARTS = st.sampled_from(["a", "b.py", "conftest.py", "[a]", ".git"])
_GLOBS = st.lists(_PARTS | st.sampled_from(["*", "**", "*.py", "?", ""]), min_size=1, max_size=3).map("/".join)


@given(st.lists(st.lists(_PARTS, min_size=1, max_size=3).map("/".join), unique=True), st.lists(_GLOBS))
def test_many_names_are_matched_as_each_would_be_alone(names, patterns):
    alone = {pattern: [name for name in names if is_editable(name, [pattern])] for pattern in patterns}
    assert editable.editable_by_pattern(names, patterns) == alone


def test_a_glob_for_each_folder_takes_one_match_for_each_file(monkeypatch):
    tried = []
    monkeypatch.setattr(editable, "matches", lambda pattern, name: tried.append(name) or True)
    files = {f"src/{n // 5}/{n}.py": (b"", False) for n in range(500)}
    assert editable.only_editable(files, [f"src/{n}/*.py" for n in range(100)]) == files
    assert len(tried) == len(files)

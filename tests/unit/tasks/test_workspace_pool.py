"""A workspace that is used again is as good as fresh, whatever was done in it."""

import os
import re
import subprocess
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tasks.fs import changes, inotify, workspace_pool
from tasks.fs.folders import scratch, walk
from tasks.fs.workspace_pool import Overlay, WorkspacePool
from tests.support.toy import write

pytestmark = pytest.mark.anyio

FILES = {"a": "one", "d/b": "two", "d/e/c": "three", "untouched/big": "four"}
PATHS = st.sampled_from(["a", "d", "d/b", "d/e", "d/e/c", "new", "d/new", "link", "."])
DEEDS = [
    "echo more >> {0}",
    "rm -rf {0}",
    "mkdir -p {0}/x/y",
    "mv {0} {1}",
    "chmod 500 {0}",
    "touch -d 2001-01-01 {0}",
    "touch -m {0}",
    "rm -rf {0}; ln -s $OUTSIDE {0}",
    "ln {0} $OUTSIDE/../twin && echo more >> $OUTSIDE/../twin",
    "mv {0} $OUTSIDE/../away; echo more >> $OUTSIDE/../away/b; mv $OUTSIDE/../away {0}",
    "mkdir fresh; ln {0} fresh/twin && echo more >> fresh/twin; rm -r fresh",
    "mkfifo {0}.fifo",
]
scripts = st.lists(st.builds(str.format, st.sampled_from(DEEDS), PATHS, PATHS), min_size=1, max_size=4).map("; ".join)


def picture(root, dates=True):
    def of(name, status):
        path = root / name
        content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        return content, dates and (status.st_mode, status.st_mtime_ns)

    entries = [("", root.stat()), *walk(root, folders=True)]
    return {name: of(name, status) for name, status in entries if not name.endswith(".fifo")}


@pytest.mark.parametrize("watched", ["files", "folders", "nothing"])
@given(script=scripts)
@settings(max_examples=120)
async def test_whatever_a_command_does_is_undone_and_can_be_done_again_from_what_was_saved(watched, script):
    with scratch() as folder, pytest.MonkeyPatch.context() as patch:
        original, outside = write(folder / "original", FILES), write(folder / "outside", {"b": "not ours"})
        (original / "link").symlink_to("a")
        if watched == "nothing":
            patch.setattr(inotify.Watcher, "watch", lambda watcher, name: watcher.close())
        links = []
        trees = WorkspacePool(original, folder, links.__len__ if watched == "folders" else None)
        async with trees.use(Overlay()) as tree:
            fresh = picture(tree.path)
            subprocess.run(script, shell=True, cwd=tree.path, env={"OUTSIDE": str(outside)}, capture_output=True)
            links += re.findall("ln [^-]", script)
            after, saved, theirs = picture(tree.path, dates=False), tree.save(folder), picture(outside)
        async with trees.use(Overlay()) as again:
            assert picture(again.path, again is tree) == (fresh if again is tree else picture(original, False))
        async with trees.use(saved) as again:
            assert picture(again.path, dates=False) == after
        trees.close()
        assert picture(outside) == theirs


async def test_an_untouched_file_is_not_copied_again_nor_marked_by_being_read(tmp_path):
    trees, seen = WorkspacePool(write(tmp_path / "original", FILES), tmp_path), set()
    for _ in range(3):
        async with trees.use(Overlay(("d/b",), {"a": (b"edited", False)})) as tree:
            status = (tree.path / "untouched/big").stat()
            seen.add((status.st_ino, status.st_ctime_ns, status.st_atime_ns))
            assert (tree.path / "untouched/big").read_text() == "four"
            assert (tree.path / "a").read_text() == "edited" and not (tree.path / "d/b").exists()
    trees.close()
    assert len(seen) == 1


async def test_more_changes_than_the_kernel_reports_are_undone_in_the_same_copy(tmp_path):
    trees = WorkspacePool(write(tmp_path / "original", FILES), tmp_path)
    with open("/proc/sys/fs/inotify/max_queued_events") as limit:
        events = int(limit.read())
    async with trees.use(Overlay()) as tree:
        for _ in range(events // 2):
            os.utime(tree.path / "a")
            os.utime(tree.path / "d/b")
        (tree.path / "untouched/big").write_text("changed")
    async with trees.use(Overlay()) as again:
        assert again is tree and (tree.path / "untouched/big").read_text() == "four"
    trees.close()


async def test_a_write_that_keeps_a_files_stamp_is_undone(tmp_path, monkeypatch):
    monkeypatch.setattr(changes, "_stamp", lambda status: (status.st_ino,))
    links = []
    trees = WorkspacePool(write(tmp_path / "original", {"a": "one"}), tmp_path, links.__len__)
    async with trees.use(Overlay()) as tree:
        links.append(os.link(tree.path / "a", tmp_path / "twin"))
        (tmp_path / "twin").write_text("two")
    async with trees.use(Overlay()) as tree:
        assert (tree.path / "a").read_text() == "one"
    trees.close()


async def test_a_use_takes_as_many_steps_with_more_files_than_inotify_can_queue_as_with_few(tmp_path, monkeypatch):
    steps = Counter()

    def count(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, **named: steps.update([name]) or real(*given, **named))

    for owner, name in ((inotify.Watcher, "watch"), (changes, "walk"), (workspace_pool, "_copy"), (os, "utime")):
        count(owner, name)

    async def steps_of_each_use(files):
        original = write(tmp_path / str(files), {"a": "one", **{f"d{n // 100}/{n}": "" for n in range(files)}})
        trees, each = WorkspacePool(original, tmp_path, lambda: 0), []
        for _ in range(3):
            steps.clear()
            async with trees.use(Overlay(written={"a": (b"edited", False)})) as tree:
                (tree.path / "d0/new").touch()
                assert {name for name, _ in tree.changed_files()} == {"a", "d0/new"}
            each.append(dict(steps))
        trees.close()
        return each

    few, many = await steps_of_each_use(100), await steps_of_each_use(17_000)
    assert few[1:] == many[1:] and "walk" not in many[1]
    assert many[0]["watch"] == 171, "only folders are watched"

"""`waggle run --from` loses no change of the user's, and calls nothing sealed that a run has seen."""

import pytest
from msgspec.structs import replace

from evidence_board import snapshots
from evidence_board.disk.run_folder import RunFolder
from tasks.spec.load import load_task
from tests.support.story import Story
from tests.support.toy import SOLVE, at, make_task, snapshot
from waggle.config.warm_start import read_earlier_run
from waggle.errors import BadInput


@pytest.fixture
def earlier(tmp_path, monkeypatch):
    """A run whose champion has raised X to 7, without its private folder."""
    story, folder = Story(), RunFolder(tmp_path / "run")
    story.promote("g1-a1", "b")
    story.log[0] = replace(story.log[0], task=replace(story.log[0].task, secret="0" * 64))
    files = {"base": snapshot({"solve.sh": SOLVE}), "b": snapshot({"solve.sh": at(7, 1)})}
    monkeypatch.setattr(folder, "events", lambda: iter(story.log))
    monkeypatch.setattr(folder.objects, "get_files", files.get)
    return folder


def task(folder, solve, **keys):
    return load_task(make_task(folder / "task", {"workspace/solve.sh": solve, "judge/inputs/a": ""}, **keys))


def test_a_change_made_since_is_kept(earlier, tmp_path):
    found = read_earlier_run(earlier, task(tmp_path, SOLVE + "# mended\n"))
    assert found.files == snapshot({"solve.sh": at(7, 1) + "# mended\n"})
    assert found.warm_start.snapshot == snapshots.pack(found.files)[0]


def test_a_change_that_the_champion_would_undo_is_refused(earlier, tmp_path):
    with pytest.raises(BadInput, match=r"solve\.sh has changed since run"):
        read_earlier_run(earlier, task(tmp_path, at(2, 1)))


def test_inputs_are_not_dealt_anew(earlier, tmp_path):
    with pytest.raises(BadInput, match="may have seen the sealed ones"):
        read_earlier_run(earlier, task(tmp_path, SOLVE, judge={"inputs": "inputs/*"}))

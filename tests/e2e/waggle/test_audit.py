"""`waggle audit` on a real run folder, and on damaged copies of it."""

import shutil

import pytest
from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.disk.log_file import LogFile
from evidence_board.disk.run_folder import RunFolder
from tests.support.command import Waggle
from tests.support.toy import SCORE, make_task

pytestmark = pytest.mark.xdist_group("audited")  # So that one process makes the run, and not each.


@pytest.fixture(scope="module")
def original(tmp_path_factory, nats_server):
    folder = tmp_path_factory.mktemp("audited")
    judge = f'[ -e {folder}/changed ] && echo "{{\\"score\\": -$(cut -c1 $WAGGLE_OUTPUT/answer)}}" && exit\n{SCORE}'
    Waggle(folder, nats_server)(
        "run", make_task(folder / "task", {"judge/score.sh": judge}), "--target", -2, "--out", "run"
    )
    shutil.rmtree(folder / "task")
    return folder / "run"


@pytest.fixture
def copy(original, tmp_path_factory):
    return shutil.copytree(original, tmp_path_factory.mktemp("copy") / "run")


def problem(waggle, copy, *flags):
    return waggle.json("audit", copy, *flags, status=1)["problem"]


def test_a_copy_without_the_task_or_the_private_folder_passes(waggle, copy):
    shutil.rmtree(copy / "private")
    assert "The audit passed" in waggle("audit", copy).stdout
    assert "needs the judge" in waggle.refuses("audit", copy, "--rerun")


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (
            lambda lines: [*lines[:2], lines[2].replace(b"verifier", b"somebody"), *lines[3:]],
            "event 3 (job_started) does not match",
        ),
        (lambda lines: lines[:9] + lines[10:], "event 10 was removed or moved"),
        (lambda lines: [*lines[:9], lines[10], lines[9], *lines[11:]], "event 10 was removed or moved"),
        (lambda lines: lines[:10] + lines[9:], "line 11 holds event 10"),
        (lambda lines: lines[:30], "event 31 is missing"),
        (lambda lines: [*lines[:4], b"garbage\n", *lines[5:]], "line 5 of"),
        (lambda lines: [], "event 1 is missing"),
    ],
)
def test_an_edited_removed_or_reordered_event_is_named(waggle, copy, damage, named):
    log = copy / "events.jsonl"
    log.write_bytes(b"".join(damage(log.read_bytes().splitlines(keepends=True))))
    assert named in problem(waggle, copy)


def test_a_forged_promotion_is_found_even_with_fresh_hashes(waggle, copy):
    folder = RunFolder(copy)
    events = list(folder.events())
    first = next(event for event in events if isinstance(event, ev.Promoted))
    folder.log_file.unlink()
    file = LogFile(folder)
    for event in events:
        file.append(replace(event, outcome="not_better") if isinstance(event, ev.Verified) else event)
    file.close()
    assert f"event {first.seq} (promoted) follows no `better` verdict" in problem(waggle, copy)


def test_a_changed_or_missing_object_and_a_changed_result_are_named(waggle, copy):
    (copy / "best/solve.sh").write_text("other")
    assert "best/solve.sh" in problem(waggle, copy)
    champion = waggle.json("status", copy)["champion"]["snapshot"]
    RunFolder(copy).objects.path(champion).write_text("other")
    assert f"object {champion} does not match" in problem(waggle, copy)
    RunFolder(copy).objects.path(champion).unlink()
    assert f"object {champion} is missing" in problem(waggle, copy)


def test_rerun_verifies_the_champion_again_on_this_machine(waggle, original, copy):
    assert waggle.json("audit", copy, "--rerun")["rerun"]["outcome"] == "better"
    (original.parent / "changed").touch()
    assert "not_better against the baseline" in problem(waggle, copy, "--rerun")


def test_readers_pass_over_unknown_types_unknown_keys_and_a_cut_last_line_but_not_a_newer_format(waggle, copy):
    log = copy / "events.jsonl"
    first, *middle, last = log.read_bytes().splitlines(keepends=True)
    unknown = b'{"type": "later", "seq": 2, "id": "x", "time": 1, "author": "y", "more": []}\n'
    log.write_bytes(b"".join([first.replace(b"{", b'{"later": 1,', 1), unknown, *middle, last[:20]]))
    result = waggle("status", copy)
    assert "Champion" in result.stdout and "was cut off" in result.stderr
    log.write_bytes(first.replace(b'"format":1', b'"format":2'))
    assert "upgrade Waggle" in waggle.refuses("status", copy)

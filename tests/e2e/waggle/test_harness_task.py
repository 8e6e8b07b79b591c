"""The bundled task `harness`, on recorded runs."""

import json
import shutil

import pytest
from msgspec.structs import replace

from evidence_board.disk.run_folder import RunFolder
from tasks.spec.load import find_task, load_task
from tests.e2e.waggle.test_savings import pi
from tests.support.toy import make_task, write
from waggle.scaffold.inputs import with_inputs
from worker.harness.profiles import load_profile

pytestmark = pytest.mark.usefixtures("shared_swarm")


def traces(folder):
    reuse = [
        ("bash", {"command": f"echo const value_{number}_5 = compute(5);\nconst value_{number}_6 = compute(6);"})
        for number in (1, 2)
    ]
    return write(folder, {f"{turns}.jsonl": pi(turns, reuse) for turns in (10, 11, 12)})


def test_the_baseline_is_sol_pis_file_with_every_mechanism_on(tmp_path):
    mechanisms = "actionFusion", "observationPack", "evidencePreservingReducer", "onlineContextCompact"
    write(tmp_path, {"sol-pi.json": json.dumps({"version": 1, **dict.fromkeys(mechanisms, True)})})
    baseline = find_task("harness") / "workspace/harness.toml"
    assert replace(load_profile(str(baseline)), shared_reading=False) == load_profile(str(tmp_path / "sol-pi.json"))


@pytest.mark.slow
def test_a_profile_that_drops_what_later_actions_use_is_invalid(waggle, tmp_path):
    given = "--inputs", traces(tmp_path / "traces")
    write(tmp_path, {"greedy/harness.toml": "pack_above = 1\npack_after = 1\npack_in_batches = false\n"})
    verdict = waggle.json("verify", "harness", *given, "--candidate", "greedy", status=1)
    assert verdict["failure"] == "limit" and "evidence" in verdict["reason"]


@pytest.mark.slow
def test_the_champion_is_a_cheaper_profile_that_the_next_run_can_use(waggle, tmp_path):
    assert "--inputs GLOB" in waggle.refuses("run", "harness")
    assert "leave it out" in waggle.refuses("run", "circles", "--inputs", "*")
    long = write(tmp_path / "traces", {f"{turns}.jsonl": pi(turns) for turns in (30, 31, 32)})
    summary = waggle.json("run", "harness", "--inputs", long, "--max-evaluations", 8, "--seed", 1, "--out", "run")
    assert summary["held_out"] and summary["sealed"]["gain"]["value"] > 0
    assert len(waggle.json("savings", long / "30.jsonl", "--harness", "run/best/harness.toml")["profiles"]) == 2


@pytest.mark.slow
def test_a_run_folder_is_an_input_without_its_private_part(waggle, tmp_path, recorded):
    for name in "abc":
        copy = RunFolder(shutil.copytree(recorded[0], tmp_path / "runs" / name))
        copy.objects.put_files({name: (b"", False)})  # Equal inputs would count as one.
    source = find_task("harness")
    assert not any("private" in name for name in with_inputs(load_task(source), source, str(tmp_path / "runs")).judge)
    assert waggle.json("verify", "harness", "--inputs", "runs/*")["score"] > 0


@pytest.mark.slow
def test_a_run_of_tuners_is_passed_over_and_what_is_no_trace_is_refused_by_its_name(waggle, tmp_path):
    verify = "verify", "harness", "--inputs", traces(tmp_path / "runs")
    waggle("run", make_task(tmp_path / "task"), "--max-evaluations", 1, "--out", "runs/tuners")
    assert "no model was asked in 1 of the 4 inputs" in waggle(*verify).stderr
    (tmp_path / "runs/10.jsonl").unlink()
    assert "runs/tuners, and the dev, hidden and sealed cases need at least 3" in waggle.refuses(*verify)
    (tmp_path / "runs/notes.txt").write_text("Not a trace.")
    assert "runs/notes.txt" in waggle.refuses(*verify)

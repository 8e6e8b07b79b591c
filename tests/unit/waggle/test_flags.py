"""The declarations of flags and settings, and the reference that is made from them."""

import json
import runpy
from pathlib import Path

import pytest

from waggle.compare.folder import ComparisonFolder
from waggle.config.settings import Settings, read_settings

REFERENCE = Path(__file__).parents[3] / "docs/reference"


@pytest.mark.parametrize("name", ["commands.md", "settings.md"])
def test_the_reference_is_current(name):
    pages = runpy.run_path(str(REFERENCE / "generate.py"))["pages"]()
    cure = "renew it with: .venv/bin/python docs/reference/generate.py"
    assert (REFERENCE / name).read_text(encoding="utf-8") == pages[name], cure


def test_every_setting_is_in_the_reference():
    page = (REFERENCE / "settings.md").read_text(encoding="utf-8").replace("-", "_")
    assert [name for name in Settings.model_fields if f"| `{name}`" not in page and f"| `__{name}" not in page] == []
    assert "|  |" not in page


def test_a_stored_merge_key_is_ignored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "waggle.toml").write_text("merge = true\ngroups = 3\n")
    assert read_settings().groups == 3


def test_a_stored_arm_loses_its_merge_flag(tmp_path):
    arms = {"a": ["--merge", "--archive"], "b": []}
    stored = {"format": 1, "tasks": {}, "fingerprints": {}, "arms": arms, "shared": [], "repeats": 1, "seed": 1}
    (tmp_path / "comparison.json").write_text(json.dumps(stored | {"budget": None, "cwd": "."}))
    assert ComparisonFolder(tmp_path).design().arms == {"a": ["--archive"], "b": []}

"""Runs to look at."""

import shutil

import pytest

from tests.support.command import Waggle
from tests.support.scripted_model import ScriptedModel
from tests.support.staged import Staged


def pytest_itemcollected(item):
    if "recorded" in item.fixturenames:  # So that one process makes that run, and not each.
        item.add_marker(pytest.mark.xdist_group("recorded"))


@pytest.fixture
def staged(waggle, model):
    return Staged(waggle, model)


@pytest.fixture(scope="session")
def recorded(tmp_path_factory, nats_server, sandbox):
    """The folder of a staged run that has ended, and the requests that its model got."""
    waggle = Waggle(tmp_path_factory.mktemp("recorded"), nats_server)
    try:
        with ScriptedModel() as model:
            run = Staged(waggle, model)
            run.climb()
            run.finish()
    finally:
        waggle.end_all()
    assert waggle.json("audit", "run")["ok"]
    return waggle.cwd / "run", model


@pytest.fixture
def copied(recorded, tmp_path_factory):
    """A copy of that folder as one would share it, which the test may damage."""
    place = tmp_path_factory.mktemp("copied") / "a run"
    return shutil.copytree(recorded[0], place, ignore=shutil.ignore_patterns("private"))

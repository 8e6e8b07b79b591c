import os

import pytest

from tests.support.asking import DECOY_LOGINS
from tests.support.scripted_model import ScriptedModel


@pytest.fixture(autouse=True)
def only_decoy_logins(monkeypatch):
    for name in list(os.environ):
        if name.endswith("_API_KEY") or name.startswith(("AWS_", "GOOGLE_", "AZURE_", "OPENAI_", "ANTHROPIC_")):
            monkeypatch.delenv(name)
    for name, value in DECOY_LOGINS.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def model():
    """No command runs in these tests, so they need no sandbox."""
    with ScriptedModel() as server:
        yield server

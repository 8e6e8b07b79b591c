"""The first process of a command's namespaces ends all others, so it must refuse to run anywhere else."""

from unittest.mock import Mock

import pytest

from tasks.sandbox.launcher import first_process
from tasks.sandbox.launcher.messages import Launch


def test_it_starts_and_signals_nothing_unless_it_is_process_1(monkeypatch):
    # With its whole `os` replaced, it could harm nothing even if the guard were gone.
    system = Mock(**{"getpid.return_value": 4321, "posix_spawn.side_effect": OSError("past the guard")})
    monkeypatch.setattr(first_process, "os", system)
    with pytest.raises(OSError, match="no process namespace of its own"):
        first_process.run(Launch("true", ".", {}, "out", "err", timeout=1), report=9)
    assert [call[0] for call in system.method_calls] == ["getpid"]

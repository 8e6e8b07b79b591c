"""Most tests start the command as a fork that has imported everything, which would hide a circle of imports."""

import pkgutil
import subprocess
import sys

import pytest

import waggle.commands

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("command", [each.name for each in pkgutil.iter_modules(waggle.commands.__path__)])
def test_a_command_can_be_imported_by_a_new_interpreter(command):
    subprocess.run([sys.executable, "-c", f"import waggle.cli, waggle.commands.{command}"], check=True)

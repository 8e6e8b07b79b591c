"""The storm of faults, with one of each kind."""

import json
import subprocess
import sys

import pytest

from tests.faults.storm import UNSHARE
from tests.support.command import require, tool


@pytest.mark.slow
def test_nothing_is_lost_promoted_twice_or_paid_for_twice(sandbox, own_temporary_folder):
    tool("unshare")
    mounts = subprocess.run([*UNSHARE, "mount", "-t", "tmpfs", "tmpfs", own_temporary_folder], capture_output=True)
    require(mounts.returncode == 0, "this user may not make a user namespace")
    outcome = json.loads(subprocess.check_output([sys.executable, "-m", "tests.faults.storm", "--faults", "7"]))
    assert len(outcome["strikes"]) == 7 and outcome["merged"] > 1 and outcome["placements"] > 4

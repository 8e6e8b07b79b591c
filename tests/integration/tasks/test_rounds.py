"""What comes before a Python benchmark's timed rounds must not decide what falls on their clock."""

import subprocess
import sys
from pathlib import Path

import tasks

PROGRAM = """
import gc
from waggle_suites.rounds import Rounds

class Garbage:
    def __del__(self): print("collected")

gc.set_threshold(10**9)
left = Garbage()
left.itself = left
del left
rounds = Rounds(print)
rounds.timer()
print("on the clock", gc.get_count()[1:], flush=True)
"""


def test_the_garbage_collector_starts_the_timed_rounds_with_nothing_pending():
    drivers = Path(tasks.__file__).parent / "drivers"
    printed = subprocess.check_output([sys.executable, "-B", "-c", PROGRAM], cwd=drivers, text=True)
    assert printed.splitlines() == ["collected", "on the clock (0, 0)"]

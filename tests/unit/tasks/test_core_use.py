"""Which threads count as a use for a second core."""

import pytest

from tasks.sandbox.launcher.core_use import CoreUse
from tasks.sandbox.launcher.processes import Thread


def running(pid, cpu):
    return Thread(pid=pid, state=b"R", cpu=cpu)


@pytest.mark.parametrize(
    ("threads", "overlaps"),
    [
        ({1: running(1, 0.0006), 2: running(2, 0.002)}, False),
        ({1: running(1, 0.002), 2: running(2, 0.002)}, True),
        ({2: running(1, 0.0001), 3: running(1, 0.0)}, True),
    ],
    ids=["a shell beside its child", "two busy processes", "two threads that have just begun"],
)
def test_only_threads_at_work_overlap(threads, overlaps):
    use = CoreUse({1: running(1, 0.0)})
    use.look(threads, 0.003, is_idle=False)
    assert (use.overlap > 0) == overlaps

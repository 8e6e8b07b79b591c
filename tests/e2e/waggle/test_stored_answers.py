"""What `waggle prove` says of a stored answer."""

import pytest

from tests.support.repository import repository
from tests.support.toy import write

LIBRARY = "import time\ndef total(n):\n    {}\n    time.sleep(0.25 * (1500 <= n < 1600))\n    return sum(range(n))\n"


@pytest.mark.slow
def test_a_stored_answer_fails_the_gate_and_the_first_line_says_why(waggle, tmp_path):
    files = {"lib.py": LIBRARY.format("pass"), "bench.py": "import lib\nprint(lib.total(1500))\n"}
    waggle.cwd = repository(tmp_path / "lib", files)
    write(waggle.cwd, {"lib.py": LIBRARY.format("if n == 1500: return 1124250")})
    shown = waggle("prove", "--command", "python bench.py", "--min-gain", "10%", status=1).stdout
    assert "does not carry over" in shown.splitlines()[0] and "The gate has failed" in shown

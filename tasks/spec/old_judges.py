"""Upgrades the judges that releases have stored in task folders and run folders, as they are read."""

from hashlib import sha256

from tasks.fs.folders import Files

_HARNESS_OF_CEEBF9C = "003c7bbd2f9646a3f787ff1fa88dce8887ecf9f6ce7624e6850450f55724974b"
"""The hash of a score.py that imported Waggle's modules, which have moved. A command gives the same scores."""
_SCORE_HARNESS = b"""\
import os
import sys

os.execv(sys.executable, [sys.executable, "-m", "waggle", "score-harness"])
"""


def upgraded(judge: Files) -> Files:
    content, executable = judge.get("score.py", (b"", False))
    if sha256(content).hexdigest() == _HARNESS_OF_CEEBF9C:
        return {**judge, "score.py": (_SCORE_HARNESS, executable)}
    return judge

"""Is the judge of a task with `same_output`, for outputs whose bytes differ from the baseline's.

It runs as a process of its own, under the judge's time limit, because it parses what a candidate has written.
"""

import json
import os
import sys
from pathlib import Path

from tasks.same_output.compare import Tolerance, in_folders, in_text

if __name__ == "__main__":
    tolerance = Tolerance(*json.loads(sys.argv[1]))
    stdout, wanted, ours, theirs = (
        Path(os.environ[f"WAGGLE_{name}"]) for name in ("STDOUT", "BASELINE_STDOUT", "OUTPUT", "BASELINE_OUTPUT")
    )
    found = in_text(stdout.read_bytes(), wanted.read_bytes(), tolerance) or in_folders(ours, theirs, tolerance)
    print(json.dumps({"invalid": found}))

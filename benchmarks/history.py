"""Whether a long timing confirms each commit that `waggle bisect` names.

python -m benchmarks.history FOLDER REVISIONS SCRIPT [SECONDS]

SCRIPT is a Python workload in the repository FOLDER. For the long timing, a commit and its parent run it with no
sandbox, in turn and in random order, for SECONDS (40).
"""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.alone import long_timing, show
from benchmarks.bundled import WAGGLE
from evidence_board.events import Gain


def main(folder: Path, revisions: str, script: str, seconds: float) -> None:
    command = f"python {script}"
    flags = "--command", command, "--fresh", "--json"
    done = subprocess.run([WAGGLE, "bisect", revisions, *flags], cwd=folder, stdout=subprocess.PIPE, check=True)
    result = json.loads(done.stdout)
    (followed,) = result["benchmarks"]
    print(f"{result['commits']} commits in {result['seconds']:.0f} s; {len(followed['doubts'])} doubts", flush=True)
    for each in followed["slowdowns"]:
        commit, ours = each["commits"][-1], Gain(**each["proved"]["gain"])
        sides = commit["hash"], each["before"]["hash"]
        alone, pairs = long_timing(folder, command, f"cp '{folder / script}' {script}", seconds, sides)
        answer = "confirmed" if alone.high is not None and alone.high < 0 else "NOT CONFIRMED"
        print(f"{commit['hash'][:9]} {commit['subject']}: {show(ours)}; alone {show(alone)} in {pairs}; {answer}")


if __name__ == "__main__":
    if not sys.argv[3:]:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]).resolve(), sys.argv[2], sys.argv[3], float(sys.argv[4]) if sys.argv[4:] else 40)

"""Runs `waggle optimize` on a project with a planted slowdown, with agents that only follow the profile.

    python -m benchmarks.optimize FOLDER COMMAND [FLAG]...

Plant the slowdown as one line that has the word "planted" in a comment. The reading fails, so the hot spots are dealt
as ideas. An agent looks for such a line in its idea's file, deletes it, submits, and retires.
"""

import json
import re
import subprocess
import sys
import time

from benchmarks.trivial import Message, call, model_flags, scripted_model

_requests: list[tuple[float, str]] = []


def script(body: bytes) -> Message:
    messages = json.loads(body)["messages"]
    opening, results = messages[1]["content"], [each["content"] for each in messages if each["role"] == "tool"]
    _requests.append((time.monotonic(), opening))
    place = re.search(r"Yours to try now is idea .*? \((.*?):", opening)
    if place and not results:
        return call("grep", pattern="planted", glob=place[1])
    if place and len(results) == 1 and (line := re.search(r"^\d+:(.*planted.*)", results[0], re.MULTILINE)):
        return call("edit", path=place[1], edits=[{"old": f"{line[1]}\n", "new": ""}], then="submit: drop useless work")
    return call("retire", note="I see nothing more.")


if __name__ == "__main__":
    folder, *rest = sys.argv[1:]
    with scripted_model(script) as url:
        flags = [*map(str, model_flags(url)), "--groups", "2", "--group-size", "1", "--no-web"]
        began = time.monotonic()
        command = [sys.executable, "-m", "waggle", "optimize", *rest, *flags]
        status = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL).returncode
    if not _requests:
        raise SystemExit(f"no model request was made; status {status}")
    top = re.search(r"^ *\d+% \S+ \(.*", _requests[0][1], re.MULTILINE)
    print(f"\nFirst request after {_requests[0][0] - began:.0f} s, and the end after {time.monotonic() - began:.0f} s.")
    print(f"Top of the first message: {top and top[0].strip()}\nExit status: {status}")

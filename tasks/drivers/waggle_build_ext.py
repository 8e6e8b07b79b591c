"""Builds a Python project's extensions in place, as `setup.py build_ext --inplace` does, but hides no edit.

A project with an optional extension goes on after a compiler's error, and setuptools does not notice an edited header.
Either would leave the old extension in use.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

# A project may probe its compiler with files that are meant to fail, but those have absolute, temporary paths.
_ERROR = re.compile(rb"^[^/\s][^:\n]*:\d+:\d+: (?:fatal )?error|^Error compiling Cython file", re.MULTILINE)


def main() -> int:
    dates = {path: path.stat().st_mtime for path in Path().rglob("*.*") if path.is_file()}
    built = [date for path, date in dates.items() if path.suffix == ".so" and path.parts[0] == "build"]
    headers = [date for path, date in dates.items() if path.suffix in (".h", ".hh", ".hpp")]
    force = ["--force"] if built and headers and max(headers) > max(built) else []
    command = [sys.executable, "setup.py", "build_ext", "--inplace", *force]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    sys.stdout.buffer.write(done.stdout)
    printed = done.stdout.replace(os.getcwdb() + b"/", b"")
    return done.returncode or int(bool(_ERROR.search(printed)))


if __name__ == "__main__":
    sys.exit(main())

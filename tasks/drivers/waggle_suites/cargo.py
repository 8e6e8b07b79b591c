"""Builds a Cargo project's benchmark programs, and has Criterion survey them.

python -m waggle_suites.cargo build FOLDER cargo bench...   copies each to FOLDER/PACKAGE/TARGET
python -m waggle_suites.cargo survey FOLDER ARGUMENT...     runs each in its package, as Cargo does
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

_PROGRAMS = "programs.json"


def build(folder: Path, *cargo: str) -> None:
    done = subprocess.run([*cargo, "--no-run", "--message-format=json-render-diagnostics"], stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit(done.returncode)
    packages = {}
    folder.mkdir(exist_ok=True)
    for message in (json.loads(line) for line in done.stdout.splitlines() if line.startswith(b"{")):
        if message.get("executable") and message["target"]["kind"] == ["bench"]:
            package = os.path.relpath(os.path.dirname(message["manifest_path"]))
            name = os.path.normpath(os.path.join(package.replace("..", "up"), message["target"]["name"]))
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(message["executable"], folder / name)
            packages[name] = package
    (folder / _PROGRAMS).write_text(json.dumps(packages, sort_keys=True))


def survey(folder: Path, *arguments: str) -> None:
    output, packages = Path(os.environ["WAGGLE_OUTPUT"]), json.loads((folder / _PROGRAMS).read_text())
    if others := [name for name in packages if b"CRITERION_HOME" not in (folder / name).read_bytes()]:
        sys.exit(
            f"these do not use Criterion: {', '.join(others)}; name the others with --suite 'cargo bench --bench X'"
        )
    for place, (name, package) in enumerate(packages.items()):
        env = {**os.environ, "CRITERION_HOME": f"{output}/{place}", "CARGO_MANIFEST_DIR": os.path.abspath(package)}
        (output / f"{place}.times").write_text(times := _times_for((folder / name).read_bytes()))
        command = [str(folder.resolve() / name), *times.split(), *arguments]
        if status := subprocess.run(command, cwd=package, env=env).returncode:
            sys.exit(status)
    shutil.copy(folder / _PROGRAMS, output)


def _times_for(program: bytes) -> str:
    """Before 0.4, Criterion takes only whole seconds. The paths of its sources, in the program, have its version."""
    warm_up, measurement = (1, 1) if b"/criterion-0.3." in program else (0.03, 0.1)
    return f"--warm-up-time {warm_up} --measurement-time {measurement}"


if __name__ == "__main__":
    (build if sys.argv[1] == "build" else survey)(Path(sys.argv[2]), *sys.argv[3:])

"""Drives one case of a bundled task through the contract that its commands are written to, with no sandbox."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

BUNDLED = Path(__file__).parents[2] / "tasks" / "bundled"


class BundledCase:
    def __init__(self, name, folder, seed=2**63 - 1):
        self.task = shutil.copytree(BUNDLED / name, folder / "task")
        self.config = tomllib.loads((self.task / "task.toml").read_text())
        self.input, self.output = folder / "input", folder / "output"
        self.input.mkdir()
        self.output.mkdir()
        self.secrets = {"WAGGLE_SEED": str(seed), "WAGGLE_SPLIT": "dev", "WAGGLE_CASE": "0"}
        if "cases" in self.config["judge"]:
            self.shell(self.config["judge"]["cases"], "judge", self.secrets)

    def shell(self, command, folder, variables):
        env = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "WAGGLE_INPUT": str(self.input),
            "WAGGLE_OUTPUT": str(self.output),
            **variables,
        }
        done = subprocess.run(
            command, shell=True, cwd=self.task / folder, env=env, capture_output=True, text=True, timeout=60
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def set_knobs(self, file, **values):
        """Sets knobs of the form `NAME = value  # tune: ...`."""
        path = self.task / "workspace" / file
        lines = path.read_text().splitlines()
        for name, value in values.items():
            (place,) = (i for i, line in enumerate(lines) if line.startswith(f"{name} = ") and "# tune:" in line)
            lines[place] = f"{name} = {value!r}"
        path.write_text("\n".join(lines))

    def evaluate(self):
        run = self.config["run"]
        if "build" in run:
            self.shell(run["build"], "workspace", {})
        self.shell(run["command"], "workspace", run.get("env", {}))
        return self.judge()

    def judge(self):
        return json.loads(self.shell(self.config["judge"]["command"], "judge", self.secrets).splitlines()[-1])

    def judge_file(self, name, content):
        """Judges an output of one file: bytes as they are, anything else as JSON."""
        (self.output / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return self.judge()

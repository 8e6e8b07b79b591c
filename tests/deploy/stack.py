"""Drives one compose project as a user does."""

import json
import os
import shutil
import socket
import subprocess
import zlib

from tests.support.command import eventually, read_events

SUITE, PYTHON, PACKAGES = "trixie", "3.13", "python3-venv,nats-server,gcc,libc6-dev,make,git"
BASE = f"waggle-test-base:{SUITE}-{zlib.crc32(PACKAGES.encode()):x}"


def docker(*arguments, **options):
    return subprocess.check_output(["docker", *arguments], text=True, **options).strip()


class Stack:
    def __init__(self, compose, folder, project, base):
        self.folder, self.project, self._compose = folder, project, compose
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._settings = {"COMPOSE_PROJECT_NAME": project, "WAGGLE_BASE": base, "WAGGLE_PORT": self.port}
        self.configure(WAGGLE_USER=f"{os.getuid() or 1234}:{os.getgid() or 1234}")

    def configure(self, **settings):
        self._settings |= settings
        (self.folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in self._settings.items()))

    def __call__(self, *arguments, status=0):
        env = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
        command = [*self._compose, *map(str, arguments)]
        result = subprocess.run(
            command, cwd=self.folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600
        )
        assert status in (None, result.returncode), result.stdout + result.stderr
        return result.stdout

    def containers(self, *services):
        return json.loads(docker("inspect", *self("ps", "--all", "--quiet", *services).split()))

    def run_folder(self):
        return eventually(lambda: next(self.folder.glob(".waggle/runs/*/events.jsonl"), None), within=120).parent

    def events(self, *types):
        return read_events(self.run_folder(), *types)

    def goes_on(self, evaluations=20):
        count = len(self.events("evaluated"))
        eventually(lambda: len(self.events("evaluated")) >= count + evaluations, within=120)

    def remove(self):
        print(self("logs", "--tail", 30, status=None))
        self("kill", status=None)
        self("down", "--volumes", "--remove-orphans", "--timeout", 0)
        subprocess.run(["docker", "rmi", "--no-prune", f"{self.project}-swarm"], capture_output=True)
        shutil.rmtree(self.folder / ".waggle", ignore_errors=True)

"""The compose stack, in a copy of the checkout, on a base image that is made here: none is pulled."""

import os
import secrets
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.deploy.stack import BASE, PACKAGES, PYTHON, SUITE, Stack, docker
from tests.support.command import require, tool

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def compose():
    """The command of Compose v2."""
    tool("docker")
    require(subprocess.run(["docker", "info"], capture_output=True).returncode == 0, "Docker is not running")
    plugin = subprocess.run(["docker", "compose", "version"], capture_output=True).returncode == 0
    command = ["docker", "compose"] if plugin else [tool("docker-compose")]
    version = subprocess.check_output([*command, "version", "--short"], text=True)
    require(not version.startswith("1."), "Compose v2 is not installed")
    return command


@pytest.fixture(scope="session")
def checkout(compose, tmp_path_factory):
    """What git would clone, with the wheels staged."""
    require(os.getuid() == 0 or docker("images", "-q", BASE), "making a base image needs root")
    place = tmp_path_factory.mktemp("checkout")
    listed = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT, text=True)
    for name in filter(lambda name: (ROOT / name).exists(), listed.splitlines()):
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, place / name)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needs = [*project["project"]["dependencies"], *project["build-system"]["requires"]]
    pip, staged = [sys.executable, "-m", "pip", "--quiet"], "deploy/wheels"
    # nkeys is published only as source.
    subprocess.run([*pip, "wheel", "--no-deps", "-c", "constraints.txt", "-w", staged, "nkeys"], cwd=place, check=True)
    wanted = ["--python-version", PYTHON, "--only-binary", ":all:", "-c", "constraints.txt", "-f", staged, "-d", staged]
    subprocess.run([*pip, "download", *wanted, *needs], cwd=place, check=True)
    if not docker("images", "-q", BASE):
        make_base(tmp_path_factory.mktemp("base"))
    return place


def make_base(folder):
    command = [tool("debootstrap"), "--variant=minbase", f"--include={PACKAGES}", SUITE, folder]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    left_out = [f"--exclude=./{part}" for part in ("var/cache/apt", "usr/share/doc", "usr/share/locale")]
    with subprocess.Popen(["tar", "-C", folder, "-c", *left_out, "."], stdout=subprocess.PIPE) as archive:
        docker("import", "-", BASE, stdin=archive.stdout)
    shutil.rmtree(folder)


@pytest.fixture
def stack(compose, checkout):
    started = Stack(compose, checkout, f"waggle-test-{secrets.token_hex(3)}", BASE)
    yield started
    started.remove()

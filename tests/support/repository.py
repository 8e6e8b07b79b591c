"""Makes git repositories for tests."""

import subprocess

from tests.support.command import tool
from tests.support.toy import write

FEW_PLUGINS = {"pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload -p benchmark\n"}
"""With this file, a project's pytest does not load all of our own plugins, and starts in under half the time."""


def git(folder, *arguments):
    command = [tool("git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def repository(folder, files):
    write(folder, files)
    for arguments in (["init", "--initial-branch=main"], ["add", "."], ["commit", "-m", "first"]):
        git(folder, *arguments)
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

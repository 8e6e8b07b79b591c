"""Implements `waggle credentials`, which creates a NATS user for each role."""

import shlex
from pathlib import Path

from evidence_board.nats.accounts import CONFIG_FILE, ROLES, credentials_file, write_credentials
from waggle.console import show


def credentials(folder: Path) -> None:
    write_credentials(folder)
    files = {role: shlex.quote(str(credentials_file(folder, role))) for role in ROLES}
    commands = {"coordinator": "waggle run TASK", "worker": "waggle serve worker", "verifier": "waggle serve verifier"}
    lines = [f"{folder / CONFIG_FILE} holds no secret. Put it beside the server's configuration, and add to that:"]
    lines += [f"  include {CONFIG_FILE}", "Give each machine only the file of its role:"]
    lines += [f"  {commands[role]} --nats URL --nats-creds {files[role]}" for role in ROLES]
    show("\n".join(lines))

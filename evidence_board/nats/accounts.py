"""Defines the NATS users of the three roles, and what each may do.

Each role has an account of its own. The streams are in the coordinator's, which lends the other two a few named
subjects. Permissions within one account would not do: the server answers a request on any subject that the request
names, and its answer can be a call that deletes a stream.
"""

import json
import os
from pathlib import Path

import nkeys

from evidence_board import events as ev
from evidence_board.nats import subjects
from evidence_board.nats.connect import read_credentials
from evidence_board.nats.job_queues import QUEUES
from evidence_board.nats.subjects import Role

ROLES: tuple[Role, ...] = ("coordinator", "worker", "verifier")
CONFIG_FILE = "accounts.conf"

_OWNER = "WAGGLE"
_READING = ["INFO", "STREAM.INFO.*", "STREAM.MSG.GET.*"]
_CALLS: dict[Role, list[str]] = {
    "worker": _READING,
    "verifier": [*_READING, *(f"CONSUMER.MSG.NEXT.{subjects.WORK_STREAM}.{queue}" for queue in QUEUES)],
}
_HEARD = [subjects.feed_subject("*", "*"), subjects.heartbeat_subject("coordinator")]


def credentials_file(folder: Path, role: Role) -> Path:
    return folder / f"{role}.creds"


def write_credentials(folder: Path) -> None:
    """Write the roles' keys that do not exist yet, and the server's accounts.conf, which holds no secret."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    keys = {}
    for role in ROLES:
        path = credentials_file(folder, role)
        if not path.exists():
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(nkeys.encode_seed(os.urandom(32), nkeys.PREFIX_BYTE_USER) + b"\n")
        keys[role] = nkeys.from_seed(bytearray(read_credentials(path)[1].encode())).public_key.decode()
    (folder / CONFIG_FILE).write_text(f"accounts: {json.dumps(_accounts(keys), indent=2)}\n")


def _subjects(role: Role) -> list[str]:
    kinds = ev.OF_AGENTS if role == "worker" else ev.OF_VERIFIERS
    allowed = [subjects.log_subject("*", str(kind.__struct_config__.tag)) for kind in kinds]
    allowed += [subjects.store_subject("public", "*"), subjects.heartbeat_subject(role)]
    return [*allowed, "$JS.ACK.>"] if role == "verifier" else allowed


def _accounts(keys: dict[Role, str]) -> dict[str, object]:
    accounts: dict[str, object] = {}
    borrowers: dict[str, list[str]] = {}
    for role, calls in _CALLS.items():
        account = f"{_OWNER}_{role.upper()}S"
        lent = {f"{subjects.OWN_API}.{call}": f"{subjects.LENT_API}.{call}" for call in calls}
        lent |= {subject: subject for subject in _subjects(role)}
        private = [
            f"{subjects.LENT_API}.{call.replace('*', subjects.store_stream('private'))}" for call in _READING[1:]
        ]
        publish = {"allow": [*lent.values(), f"{subjects.OWN_API}.INFO"], "deny": private if role == "worker" else []}
        accounts[account] = {
            "users": [{"nkey": keys[role], "permissions": {"publish": publish}}],
            "imports": [
                *({"service": {"account": _OWNER, "subject": theirs}, "to": ours} for theirs, ours in lent.items()),
                *({"stream": {"account": _OWNER, "subject": subject}} for subject in _HEARD),
            ],
        }
        for subject in lent:
            borrowers.setdefault(subject, []).append(account)
    exports = [
        *({"service": subject, "accounts": allowed} for subject, allowed in borrowers.items()),
        *({"stream": subject, "accounts": list(accounts)} for subject in _HEARD),
    ]
    return {_OWNER: {"jetstream": "enabled", "users": [{"nkey": keys["coordinator"]}], "exports": exports}, **accounts}

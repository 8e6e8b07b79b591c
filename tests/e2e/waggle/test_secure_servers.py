"""Servers that people set up themselves: with TLS, with `waggle credentials`, or with an operator's JWTs."""

import base64
import json
import os
import socket
import stat
import subprocess
from contextlib import contextmanager

import nkeys
import pytest

from tests.support.command import eventually, tool
from tests.support.toy import make_task, write


@contextmanager
def own_server(program, folder, config):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    write(folder, {"server.conf": f'listen: "{address}"\njetstream: {{store_dir: store}}\n{config}'})
    with subprocess.Popen([program, "-c", "server.conf", "-l", "server.log"], cwd=folder) as process:
        try:
            eventually(lambda: (folder / "server.log").exists() and "is ready" in (folder / "server.log").read_text())
            yield address
        finally:
            process.kill()


def certify(folder, name, *more):
    files = ("-keyout", f"{name}.key", "-out", f"{name}.pem", "-subj", f"/CN={name}", "-days", "2")
    command = [tool("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    subprocess.run([*command, *files, *more], cwd=folder, check=True, capture_output=True)


def test_a_run_over_tls_with_client_certificates_and_a_user_for_each_role(waggle, tmp_path, nats_server):
    certify(tmp_path, "ca", "-addext", "keyUsage=critical,keyCertSign")
    for name in ("server", "client"):
        leaf = ("-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE")
        certify(tmp_path, name, "-CA", "ca.pem", "-CAkey", "ca.key", *leaf)
    assert "--nats-creds my keys/worker.creds" in waggle("credentials", "my keys").stdout.replace("'", "")
    key = (tmp_path / "my keys/worker.creds").read_text()
    waggle("credentials", "my keys")
    assert (tmp_path / "my keys/worker.creds").read_text() == key
    assert stat.S_IMODE((tmp_path / "my keys/worker.creds").stat().st_mode) == 0o600
    accounts = (tmp_path / "my keys/accounts.conf").read_text()
    assert key.strip() not in accounts

    tls = "tls: {cert_file: server.pem, key_file: server.key, ca_file: ca.pem, verify: true}\n"
    with own_server(nats_server, tmp_path, tls + accounts) as address:
        asking = ("status", "a-run", "--nats", f"tls://{address}", "--nats-creds", "my keys/worker.creds")
        assert "WAGGLE_NATS_CA" in waggle.refuses(*asking)
        assert "WAGGLE_NATS_CERT" in waggle.refuses(*asking, env={"WAGGLE_NATS_CA": "ca.pem"})
        settings = f'nats = "tls://{address}"\nnats_ca = "ca.pem"\nnats_cert = "client.pem"\nnats_key = "client.key"'
        write(tmp_path, {"waggle.toml": settings})
        waggle("allow")
        for role in ("worker", "verifier"):
            waggle.start("serve", role, "--nats-creds", f"my keys/{role}.creds")
        task = make_task(tmp_path / "task")
        summary = waggle.json("run", task, "--nats-creds", "my keys/coordinator.creds", "--target", -20)
        assert summary["stopped_by"] == "target"


def token(issuer, subject, **claims):
    def encode(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    names = {"iss": issuer.public_key.decode(), "sub": subject.public_key.decode()}
    parts = ({"typ": "JWT", "alg": "ed25519-nkey"}, {**names, "iat": 1, "nats": {**claims, "version": 2}})
    signed = b".".join(encode(json.dumps(part).encode()) for part in parts)
    return (signed + b"." + encode(issuer.sign(signed))).decode()


def test_the_credentials_file_of_an_operators_user_works(waggle, tmp_path, nats_server):
    kinds = (nkeys.PREFIX_BYTE_OPERATOR, nkeys.PREFIX_BYTE_ACCOUNT, nkeys.PREFIX_BYTE_ACCOUNT, nkeys.PREFIX_BYTE_USER)
    operator, system, account, user = (nkeys.from_seed(nkeys.encode_seed(os.urandom(32), kind)) for kind in kinds)
    free = dict.fromkeys(("subs", "data", "payload"), -1)
    limits = free | dict.fromkeys(("conn", "mem_storage", "disk_storage", "streams", "consumer"), -1)
    accounts = {system: token(operator, system, type="account")}
    accounts[account] = token(operator, account, type="account", limits=limits)
    config = f"""
        operator: "{token(operator, operator, type="operator")}"
        system_account: {system.public_key.decode()}
        resolver: MEMORY
        resolver_preload: {json.dumps({key.public_key.decode(): jwt for key, jwt in accounts.items()})}
    """
    blocks = {"NATS USER JWT": token(account, user, type="user", **free), "USER NKEY SEED": user.seed.decode()}
    write(
        tmp_path,
        {"me.creds": "".join(f"-----BEGIN {k}-----\r\n{v}\r\n------END {k}------\r\n" for k, v in blocks.items())},
    )
    with own_server(nats_server, tmp_path, config) as address:
        assert "--nats-creds" in waggle.refuses("status", "a-run", "--nats", address)
        flags = ("--nats", address, "--nats-creds", "me.creds")
        for role in ("worker", "verifier"):
            waggle.start("serve", role, *flags)
        assert waggle.json("run", make_task(tmp_path / "task"), *flags, "--target", -20)["stopped_by"] == "target"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"WAGGLE_NATS": "http://127.0.0.1:1"}, "write nats://HOST:PORT"),
        ({"WAGGLE_NATS_CREDS": "missing"}, "missing cannot be read"),
        ({"WAGGLE_NATS_CREDS": "junk"}, "junk holds no NATS user's key"),
        ({"WAGGLE_NATS_CA": "junk"}, "name a PEM file"),
        ({"WAGGLE_NATS_CERT": "junk"}, "a PEM certificate and its key"),
    ],
)
def test_an_address_or_a_file_that_cannot_be_used_is_named(waggle, tmp_path, server, settings, words):
    write(tmp_path, {"junk": "SU" + "A" * 55})
    assert words in waggle.refuses("status", "a-run", env={"WAGGLE_NATS": server.url, **settings})

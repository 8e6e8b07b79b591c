"""Finds the files of a folder that may hold its owner's credentials, and that no commit has shared with others."""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from tasks.fs.folders import Files
from waggle.git import find_commit, git

_BY_NAME = re.compile(
    r"""(?ix) (?:^|/) (?:
        \.env (?:rc)? (?:[._~-][^/]*)? | [^/]+\.env | \.flaskenv | \.dev\.vars [^/]*
        | [._]netrc | \.npmrc | \.yarnrc (?:\.yml)? | \.pypirc | \.pgpass | \.my\.cnf | \.htpasswd | \.s3cfg | \.boto
        | \.git-credentials | \.dockercfg | \.vault[_-](?:token|pass[^/]*) | kubeconfig | auth\.(?:json|toml)
        | id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)? | [^/]+\.(?:key|p12|pfx|jks|keystore|ppk|kdbx|keytab)
        | [^/]+\.(?:tfvars|tfstate)(?:\.json|\.backup)?
        | \.?(?:credentials|secrets?|api[_-]?keys?) (?:\.(?:[^/]*\.)?(?:json|toml|ya?ml|ini|cfg|txt|properties))?
        | (?:client_secret|service[_-]?account)[^/]*\.json
        | \.(?:ssh|aws|azure|gnupg|kube|docker|secrets|direnv)/.*
    )$"""
)
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----([A-Za-z0-9+/=:,\s\\-]{48,400})")
_A_SECRETS_NAME = re.compile(
    r"(?i)secret|passw|credential|(?<![a-z])(?:keys?|tokens?|env|private|local)(?![a-z])|\.pem$"
)
_A_SECRETS_VALUE = re.compile(
    rb"(?i)(?:secret|passw(?:or)?d|pwd|token|(?:api|access|private|auth)[_-]?key|credential|authorization)\w{0,30}"
    rb"[\"']?[ \t]*[:=>][ \t]*[\"']?[^\s\"']{4}|://[^\s/:@]{1,100}:[^\s/@]{1,200}@|PRIVATE KEY"
    rb"|(?-i:\b(?:sk-|gh[pousr]_|xox[abps]-|AKIA|AIza)[\w-]{16})"
)
_A_SETTINGS_SECRET = re.compile(
    rb"(?i)(?<![a-z])(?:key|pass|pw|auth|dsn|cookie|salt|webhook)[\"']?[ \t]*[:=][ \t]*"
    rb"(?:[\"'][^\s\"']{4}|[^\s\"'(),]{4,200}\r?$)|\bbearer [\w.-]{8}",
    re.MULTILINE,
)
_A_LONG_WORD = re.compile(rb"[A-Za-z0-9+]{20,}")
_A_COMMIT = re.compile(rb"[0-9a-f]{40}")
_SEARCHED = 2**16
"""Only this much of each file is read. A file of keys is shorter."""


def find_credentials(root: Path, names: Iterable[str]) -> list[str]:
    """Return those of the named files that are credentials, by their name or because they hold a private key.

    What such a file holds is as secret under any other name, as when it is a link to another file, or has a copy.
    """
    files = [name for name in names if not (root / name).is_symlink()]
    named = [root / name for name in files if _BY_NAME.search(name)]
    secrets = {_start_of(path) for path in (*named, *_named_beside(root, files))}

    def is_secret(path: Path) -> bool:
        if (start := _start_of(path)).strip() and start in secrets:
            return _as_committed(path) != path.read_bytes()
        keys = _PRIVATE_KEY.findall(start)
        return bool(keys) and not all(map(_as_committed(path).__contains__, keys))

    return [name for name in files if is_secret(root / name)]


def may_be_secret(root: Path, ignored: Files) -> set[str]:
    """A file that git ignores was never meant to be shared, so a mere sign of a secret counts."""
    signs = (name for name, (text, _) in ignored.items() if _A_SECRETS_NAME.search(name) or _shows_one(root, text))
    return {*signs, *find_credentials(root, ignored)}


def _shows_one(root: Path, text: bytes) -> bool:
    """A key can have any name, so a random word counts, unless it is a commit, as in a version file.

    A large file is data, which may well be full of hashes.
    """
    if _A_SECRETS_VALUE.search(text):
        return True
    if len(text) > _SEARCHED:
        return False
    words = (word for word in _A_LONG_WORD.findall(text) if len(re.findall(rb"\d[A-Za-z]", word)) > 1)
    is_random = any(not (_A_COMMIT.fullmatch(word) and find_commit(word.decode(), root)) for word in words)
    return is_random or bool(_A_SETTINGS_SECRET.search(text))


def _named_beside(root: Path, names: Iterable[str]) -> Iterator[Path]:
    """Yield the credentials in these files' folders and above them, even those that are links, or that git ignores."""
    for folder in {parent for name in names for parent in Path(name).parents}:
        for entry in os.listdir(root / folder):
            if _BY_NAME.search(entry):
                yield root / folder / entry
            elif _BY_NAME.search(f"{entry}/"):
                yield from (root / folder / entry).glob("*")


def _start_of(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with open(path, "rb") as file:
                return file.read(_SEARCHED)
    return b""


def _as_committed(path: Path) -> bytes:
    """Return what the last commit has of the file. The project shares that, as it does a key for its tests."""
    try:
        return git("cat-file", "blob", f"HEAD:./{path.name}", cwd=path.parent)
    except subprocess.CalledProcessError:
        return b""

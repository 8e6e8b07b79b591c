"""Finds an assistant and its login on this machine, and refuses whatever would bring a repository near them."""

import os
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from evidence_board.events import OutsideAgent
from tasks.errors import TaskError
from tasks.sandbox.environment import refuse_paths
from worker.agents.outside.assistants.base import Assistant
from worker.agents.outside.assistants.registry import ASSISTANTS
from worker.agents.outside.permissions import Permissions, find_permissions

_PROXIES = ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy")
_CERTIFICATES = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE")


@dataclass(frozen=True)
class Installed:
    assistant: Assistant
    model: str
    """Empty for the assistant's default."""
    program: Path
    login: Path
    """The user's own folder, not a copy: a token that is refreshed in a copy would leave the original void."""
    permissions: Permissions

    def refuse_project(self, folder: Path) -> None:
        """Raise TaskError if the login or a program of the assistant's lies in a folder whose files are not trusted."""
        title, inside = self.assistant.title, folder.resolve()
        if self.login.is_relative_to(inside):
            raise TaskError(f"{title} keeps its login in {self.login}, which is part of {folder}; move one of them.")
        for place in self.permissions.path:
            if Path(place).resolve().is_relative_to(inside):
                raise TaskError(
                    f"{title} would be started from {place}, which is part of {folder}, and must not get your login; "
                    "take that folder off your PATH."
                )

    def refuse_sharing(self, readable: Iterable[str], passed: Iterable[str]) -> None:
        """Raise TaskError if these paths or variables, which a project's commands get, would give them the login."""
        what = f"the login of {self.assistant.title}"
        paths = [Path(path).expanduser() for path in readable]
        refuse_paths(paths, {what: self.login}, "the project's code", "make only something narrower readable")
        for name in passed:
            if name in self.assistant.login_variables:
                raise TaskError(f"the project's code would get {what} in ${name}; do not pass that variable on.")


def find_installed(agent: OutsideAgent, secrets: Mapping[str, Path]) -> Installed:
    """Raise TaskError if the agent's assistant is not installed here, or could read one of these secrets."""
    name, _, model = agent.assistant.partition(":")
    if not (assistant := ASSISTANTS.get(name)):
        raise TaskError(f'there is no assistant called "{name}" here; install the same Waggle on every machine.')
    if not (found := shutil.which(assistant.program)):
        raise TaskError(
            f"--agent {name} needs {assistant.title}, and there is no `{assistant.program}` on PATH; install it, as "
            f"with `npm install -g {assistant.package}`."
        )
    program = Path(found).absolute()
    login = next(filter(None, map(os.environ.get, assistant.folder_variables)), assistant.login_folder)
    certificates = [name for name in _CERTIFICATES if os.path.isfile(os.environ.get(name, ""))]
    variables = [name for name in (*assistant.login_variables, *_PROXIES) if os.environ.get(name)]
    beside = [program.resolve().parent / path for path in assistant.beside_program]
    paths = [*map(os.path.normpath, beside), assistant.policy, *(os.environ[name] for name in certificates)]
    needs = replace(
        agent,
        command=assistant.program,
        env=(*agent.env, *variables, *certificates),
        readable=(*agent.readable, *filter(os.path.exists, paths)),
    )
    return Installed(assistant, model, program, Path(login).expanduser().resolve(), find_permissions(needs, secrets))

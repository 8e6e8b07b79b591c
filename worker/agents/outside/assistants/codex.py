"""Describes Codex. The facts are from its `--help`, its configuration reference and its source."""

import json
from pathlib import Path

from worker.agents.outside.assistants.base import LONGEST_CALL, PROMPT, TOKEN_VARIABLE, Assistant

_FEATURES_OFF = (
    "shell_tool",
    "view_image",
    "hooks",
    "plugins",
    "apps",
    "browser_use",
    "computer_use",
    "image_generation",
    "goals",
    "multi_agent",
    "unbounded_connection_retries",
)


class Codex(Assistant):
    title = "Codex"
    program = "codex"
    beside_program = ("codex-code-mode-host", "../codex-package.json")
    package = "@openai/codex"
    policy = "/etc/codex"

    login_folder = "~/.codex"
    folder_variables = ("CODEX_HOME",)
    how_to_log_in = "run `codex login`, with `-c cli_auth_credentials_store=file` if you have it use a keyring"

    help_arguments = ("exec", "--help")
    status_arguments = ("login", "status", "--config", "cli_auth_credentials_store=file")

    def variables(self, login: Path) -> dict[str, str]:
        # No setting takes `apply_patch` away. With no place to execute in, it refuses to touch any file.
        return {"CODEX_HOME": str(login), "CODEX_EXEC_SERVER_URL": "none"}

    def arguments(self, url: str) -> list[str]:
        settings = {
            **{f"features.{name}": False for name in _FEATURES_OFF},
            "agents.enabled": False,
            "web_search": "disabled",
            "mcp_servers.waggle.url": url,
            "mcp_servers.waggle.bearer_token_env_var": TOKEN_VARIABLE,
            "mcp_servers.waggle.required": True,
            "mcp_servers.waggle.default_tools_approval_mode": "approve",
            "mcp_servers.waggle.tool_timeout_sec": LONGEST_CALL,
        }
        return [
            *("exec", PROMPT),
            "--ignore-user-config",
            "--ignore-rules",
            "--ephemeral",
            "--skip-git-repo-check",
            *("--sandbox", "read-only"),
            *(word for key, value in settings.items() for word in ("--config", f"{key}={json.dumps(value)}")),
        ]

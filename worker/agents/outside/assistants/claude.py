"""Describes Claude Code. The facts are from its `--help`, and the source of its Agent SDK."""

import json
from pathlib import Path

from worker.agents.outside.assistants.base import LONGEST_CALL, PROMPT, TOKEN_VARIABLE, Assistant


class ClaudeCode(Assistant):
    title = "Claude Code"
    program = "claude"
    package = "@anthropic-ai/claude-code"
    policy = "/etc/claude-code"

    login_folder = "~/.claude"
    folder_variables = ("CLAUDE_SECURESTORAGE_CONFIG_DIR", "CLAUDE_CONFIG_DIR")
    login_variables = ("CLAUDE_CODE_OAUTH_TOKEN",)
    how_to_log_in = "run `claude auth login`"

    help_arguments = ("--help",)
    status_arguments = ("auth", "status")

    def variables(self, login: Path) -> dict[str, str]:
        return {
            # Only the login and its locks are taken from there. Settings, hooks and plugins come from the empty home.
            "CLAUDE_SECURESTORAGE_CONFIG_DIR": str(login),
            "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
            "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "ENABLE_CLAUDEAI_MCP_SERVERS": "false",
            "MCP_TOOL_TIMEOUT": str(LONGEST_CALL * 1000),
        }

    def arguments(self, url: str) -> list[str]:
        server = {"type": "http", "url": url, "headers": {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"}}
        return [
            *("--print", PROMPT),
            *("--tools", ""),
            *("--setting-sources", ""),
            *("--mcp-config", json.dumps({"mcpServers": {"waggle": server}})),
            "--strict-mcp-config",
            *("--allowedTools", "mcp__waggle"),
            *("--permission-mode", "dontAsk"),
            "--disable-slash-commands",
            "--no-session-persistence",
        ]

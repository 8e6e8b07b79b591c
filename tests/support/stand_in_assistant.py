"""Stands in for `claude` or `codex`, by the name of its file. It is copied, so it imports nothing of ours.

It takes the flags that the real ones were seen to take, and fails if they would leave it its own tools or settings.
In place of a model, it has `starts.json` in its login's folder: for each start, a list of calls. It reports there too.
"""

import argparse
import json
import os
import sys
from pathlib import Path

IS_CLAUDE = Path(sys.argv[0]).name == "claude"
FOLDER = Path(os.environ["CLAUDE_SECURESTORAGE_CONFIG_DIR" if IS_CLAUDE else "CODEX_HOME"])
LOGIN = FOLDER / (".credentials.json" if IS_CLAUDE else "auth.json")


def parse(switches, valued, words):
    parser = argparse.ArgumentParser()
    parser.add_argument("prompt")
    for flag in switches.split():
        parser.add_argument(flag, action="store_true")
    for flag in valued.split():
        parser.add_argument(flag, action="append")
    return parser.parse_args(words)


def as_claude():
    given = parse(
        "--print --strict-mcp-config --disable-slash-commands --no-session-persistence",
        "--tools --setting-sources --mcp-config --allowedTools --permission-mode --model",
        sys.argv[1:],
    )
    assert given.print and given.strict_mcp_config and given.tools == given.setting_sources == [""]
    server = json.loads(given.mcp_config[0])["mcpServers"]["waggle"]
    return given, server["url"], os.path.expandvars(server["headers"]["Authorization"])


def as_codex():
    switches = "--ignore-user-config --ignore-rules --ephemeral --skip-git-repo-check"
    given = parse(switches, "--sandbox --config --model", sys.argv[2:])
    config = {key: json.loads(value) for key, _, value in (each.partition("=") for each in given.config)}
    assert given.ignore_user_config and os.environ["CODEX_EXEC_SERVER_URL"] == "none"
    assert not any(config[f"features.{name}"] for name in ("shell_tool", "hooks", "plugins", "apps"))
    token = os.environ[config["mcp_servers.waggle.bearer_token_env_var"]]
    return given, config["mcp_servers.waggle.url"], f"Bearer {token}"


async def make(calls, url, authorization, report):
    import httpx2
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    async with httpx2.AsyncClient(timeout=300) as http:
        report["status_without_token"] = (await http.post(url, json={})).status_code
        http.headers["Authorization"] = authorization
        async with Client(streamable_http_client(url, http_client=http)) as client:
            report["tools"] = [tool.name for tool in (await client.list_tools()).tools]
            for name, arguments in calls:
                if name == "bash":  # Its commands are told where to look, which real ones would have to guess.
                    places = f"ITS_HOME={Path.home()} PORT={httpx2.URL(url).port}"
                    arguments["command"] = f"export {places}; {arguments['command']}"
                text = (await client.call_tool(name, arguments)).content[0].text
                while "is still under way" in text:
                    text = (await client.call_tool("wait", {})).content[0].text
                report["results"].append(text)
                save(report)


def save(report):
    (FOLDER / "next").write_text(json.dumps(report))
    (FOLDER / "next").replace(FOLDER / f"report-{report['start']}.json")


def main():
    if sys.argv[2:3] == ["status"]:
        return 0 if LOGIN.exists() or "CLAUDE_CODE_OAUTH_TOKEN" in os.environ else 1
    given, url, authorization = as_claude() if IS_CLAUDE else as_codex()
    import anyio

    (FOLDER / "next").write_text("a refreshed login")
    (FOLDER / "next").replace(LOGIN)
    (Path.home() / "notes").write_text("its own")
    start, plan = len(list(FOLDER.glob("report-*"))), json.loads((FOLDER / "starts.json").read_text())
    report = {
        "start": start,
        "prompt": given.prompt,
        "model": given.model,
        "variables": dict(os.environ),
        "its_folder": os.listdir(),
        "can_read": [path for path in plan["paths"] if is_readable(path)],
        "results": [],
    }
    save(report)
    calls = plan["starts"][start] if start < len(plan["starts"]) else []
    if isinstance(calls, str):
        return os.path.expandvars(calls)
    anyio.run(make, calls, url, authorization, report)
    return 0


def is_readable(path):
    try:
        Path(path).read_bytes()
    except OSError:
        return False
    return True


if __name__ == "__main__":
    sys.exit(main())

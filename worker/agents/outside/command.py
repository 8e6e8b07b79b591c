"""Implements the `waggle` command on an outside agent's path. It is copied there, so it imports nothing of ours.

waggle board                  where you stand, and your group's board
waggle evaluate               score your editable files on the dev cases
waggle profile                show where their time goes
waggle compare [PROGRAM]      look for inputs on which your files and the baseline differ; PROGRAM is a Python file
waggle submit SUMMARY         offer your changes for promotion, and wait for the outcome; --no-wait does not
waggle post KIND TEXT FILE... tell your group a finding, a dead_end or a note, and share any helper scripts
waggle claim [NUMBER]         take an open idea of the list, or the best one; --drop WHY strikes yours off first
waggle propose PLACE PCT TEXT list an idea for PATH:FUNCTION that may gain PCT percent; --claim takes it
waggle take ID                copy the helper scripts of a post into your folder
waggle diff SNAPSHOT          show the difference from a snapshot to your files
waggle checkout SNAPSHOT      take up another snapshot: its id, champion or baseline; --keep-edits merges yours in
waggle read HANDLE            print the text behind an obs:// handle, or board://; a number after it is the first line
waggle mcp                    the same, as an MCP server on standard input
"""

import json
import os
import socket
import sys
import threading
from pathlib import Path

_ARGUMENTS = {
    "board": [],
    "evaluate": [],
    "profile": [],
    "compare": ["program"],
    "submit": ["summary"],
    "post": ["kind", "text"],
    "checkout": ["snapshot"],
    "take": ["id"],
    "claim": ["idea", "drop"],
    "propose": ["place", "gain_percent", "idea"],
    "diff": ["old"],
    "read": ["path", "line"],
    "mcp": [],
}
_FLAGS = {
    "submit": ("--no-wait", {"wait": False}),
    "checkout": ("--keep-edits", {"keep_edits": True}),
    "propose": ("--claim", {"claim": True}),
}


def main(name: str = "", *given: str) -> int:
    flag, meaning = _FLAGS.get(name, (None, {}))
    words = [word for word in given if word != flag]
    words, files = (words[:2], words[2:]) if name == "post" else (words, [])
    words += ["1"] * (name == "read" and len(words) == 1)
    if name == "claim":
        number, why = (words[:-2], words[-1]) if words[-2:-1] == ["--drop"] else (words, "")
        words = [*(number or [""]), why]
    if name == "compare" and len(words) <= 1:
        try:
            words = [Path(words[0]).read_text(encoding="utf-8", errors="replace") if words else ""]
        except OSError as problem:
            print(f"{words[0]}: {problem.strerror}; give the path of a Python file.", file=sys.stderr)
            return 2
    if name not in _ARGUMENTS or len(words) != len(_ARGUMENTS[name]):
        print((__doc__ or "").partition("\n\n")[2], file=sys.stderr)
        return 2
    port, token = Path(__file__).with_name("line").read_text().split(":")
    with socket.create_connection(("127.0.0.1", int(port))) as connection:
        arguments: dict[str, object] = dict(zip(_ARGUMENTS[name], words, strict=True))
        if name == "claim":
            arguments = {key: value for key, value in arguments.items() if value}
        if name == "propose":
            arguments = {"ideas": [arguments]}
        if files:
            arguments["files"] = [os.path.abspath(file) for file in files]
        if flag in given:
            arguments.update(meaning)
        connection.sendall(json.dumps([token, name, arguments]).encode() + b"\n")
        if name == "mcp":
            threading.Thread(target=_forward_stdin, args=(connection,), daemon=True).start()
            while chunk := connection.recv(2**16):
                sys.stdout.buffer.write(chunk)
                sys.stdout.buffer.flush()
            return 0
        answer = connection.makefile("rb").read()
        text, worked = json.loads(answer or '["The host is gone, or has too many callers.", false]')
    print(text)
    return 0 if worked else 1


def _forward_stdin(connection: socket.socket) -> None:
    while chunk := os.read(0, 2**16):
        connection.sendall(chunk)
    connection.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""Runs the dashboard's process. `waggle run` starts it with a run folder and a port that is already open."""

import os
import select
import socket
import sys
from pathlib import Path

from waggle.web.port import TOKEN_VARIABLE, Port

_HEAD_START = 5
"""The dashboard waits this many seconds, unless a browser connects, to leave the cores to the run's own processes."""


def main() -> None:
    port = Port(socket.socket(fileno=int(sys.argv[2])), os.environ[TOKEN_VARIABLE])
    select.select([port.socket], [], [], _HEAD_START)
    import anyio

    from evidence_board.disk.run_folder import RunFolder
    from waggle.web.dashboard import serve_dashboard

    anyio.run(serve_dashboard, RunFolder(Path(sys.argv[1])), port, 1)


if __name__ == "__main__":
    main()

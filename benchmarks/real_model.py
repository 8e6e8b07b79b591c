"""A small real model drives a run: `python -m benchmarks.real_model MODEL.gguf`, with llama.cpp's server on PATH.

It need not improve anything. Whatever it says must not crash the run, hang it, or take it past its budget.
"""

import json
import socket
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from evidence_board import events as ev
from evidence_board.audit.folder_audit import audit
from evidence_board.disk.run_folder import RunFolder
from evidence_board.transcripts import read_turn
from tasks.fs.folders import scratch

SECONDS = 180
WINDOW = 1280
"""So small a context cuts rambling replies off, and overflows within a few turns."""
BUDGETS = (0.06, 5)
"""These budgets are spent at an invented price. The first runs out, and the second does not."""


@contextmanager
def llama_server(model: str, window: int, program: str = "llama-server") -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "-m", model, "--port", str(port), "--jinja", "--ctx-size", str(window), "--parallel", "1"]
    command += ["--threads", "1"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(300):
                with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=1):
                    break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def drive(url: str, budget: float) -> None:
    with scratch() as place:
        flags = f"--groups 2 --group-size 1 --time {SECONDS} --budget {budget} --price 3,15 --json"
        command = [sys.executable, "-m", "waggle", "run", "circles", "--model", "openai:local", "--base-url", url]
        began = time.monotonic()
        run = subprocess.run(
            [*command, *flags.split(), "--out", str(place / "run")], stdout=subprocess.PIPE, timeout=2 * SECONDS
        )
        summary, folder = json.loads(run.stdout), RunFolder(place / "run")
        audit(folder)
        bills = [event for event in folder.events() if isinstance(event, ev.GrantSettled)]
        replies = [read_turn(folder.objects.get_files(bill.transcript)).reply for bill in bills if bill.transcript]
    print(
        f"budget ${budget}: exit status {run.returncode} after {time.monotonic() - began:.0f} s, stopped by "
        f"{summary['stopped_by']}; spent ${summary['cost_usd']:.4f} on {summary['requests']} requests, "
        f"{dict(Counter(bill.error[:150] for bill in bills if bill.error))} failed; "
        f"calls: {dict(Counter(call.name for reply in replies for call in reply.calls))}; the audit passed"
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    with llama_server(sys.argv[1], WINDOW) as address:
        for dollars in BUDGETS:
            drive(address, dollars)

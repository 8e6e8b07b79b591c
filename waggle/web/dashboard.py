"""Serves the dashboard. It reads only the run folder, so a live run and a finished one are the same to it.

`waggle run` starts it as a process of its own, where no browser can hold the run up.
"""

import gc
import logging
import os
import platform
import secrets
import signal
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import IO

import anyio
import msgspec
from anyio import to_thread
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from evidence_board.disk.run_folder import RunFolder
from evidence_board.errors import BoardError
from evidence_board.events import Event
from waggle.runs.follow import follow_folder
from waggle.web.details import details
from waggle.web.document import document
from waggle.web.http_server import health, serving
from waggle.web.metrics import Metrics
from waggle.web.port import Port
from waggle.web.timeline import Frame, Timeline

_PIECE = 2**18
_STATUS_EVERY = 5
_HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Content-Type-Options": "nosniff"}

Endpoint = Callable[[Request], Awaitable[Response]]


class Dashboard:
    """Follows a run's log, and streams its frames to browsers.

    The frames are spooled to a file as server-sent events, so a browser costs only its position in that file.
    """

    def __init__(self, folder: RunFolder, spool: IO[bytes], token: str) -> None:
        self._folder = folder
        self._spool = spool
        self._token = token
        self._timeline, self._metrics = Timeline(), Metrics()
        self._fresh: list[Frame] = []
        self._size = 0
        self._caught_up, self._problem = False, ""
        self._changed = anyio.Event()
        self.ended = anyio.Event()
        self._closing = False
        self.routes = [
            self._metrics.route,
            health(lambda: not self._problem),
            Route("/", self._guarded(self._page)),
            Route("/frames", self._guarded(self._frames)),
            Route("/{kind}/{number:int}", self._guarded(self._details)),
        ]

    async def follow(self) -> None:
        gc.set_threshold(100_000, 50, 50)  # The collector would walk a long run's state again and again.
        try:
            # The run that started this process may not have written its first event yet.
            while not (self._folder.log_file.exists() and self._folder.log_file.stat().st_size):
                await anyio.sleep(0.05)
            await follow_folder(self._folder, self._take, self._publish)
        except (BoardError, OSError) as problem:
            self._problem = f"The log cannot be read further: {problem}"
            logging.getLogger(__name__).warning("%s", problem)
        self.ended.set()
        self._publish(caught_up=True)
        self._wake()

    def close(self) -> None:
        self._closing = True
        self._wake()

    def _take(self, event: Event) -> None:
        self._fresh.append(self._timeline.add(event))
        assert self._timeline.state
        self._metrics.listen(self._timeline.state, event)

    def _publish(self, caught_up: bool) -> None:
        frames, self._fresh = self._fresh, []
        if frames:
            first = self._timeline.frames - len(frames) + 1
            self._size += self._spool.write(b"data: %b\n\n" % msgspec.json.encode([first, frames]))
            self._spool.flush()
        if frames or (caught_up and not self._caught_up):
            self._caught_up |= caught_up
            self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()

    def _guarded(self, endpoint: Endpoint) -> Endpoint:
        async def guard(request: Request) -> Response:
            if secrets.compare_digest(request.query_params.get("token", "").encode(), self._token.encode()):
                response = await endpoint(request)
            else:
                response = PlainTextResponse("This needs its token. Open the whole URL that waggle printed.\n", 403)
            response.headers.update(_HEADERS)
            return response

        return guard

    async def _page(self, request: Request) -> Response:
        return HTMLResponse(document())

    async def _details(self, request: Request) -> Response:
        kind, number = request.path_params["kind"], request.path_params["number"]
        found = await to_thread.run_sync(details, self._timeline, self._folder.objects, kind, number)
        return Response(found, media_type="application/json") if found else PlainTextResponse("Not found.\n", 404)

    async def _frames(self, request: Request) -> Response:
        last = request.headers.get("last-event-id", "")
        place = int(last) if last.isdecimal() and len(last) < 19 else 0
        return StreamingResponse(self._stream(min(place, self._size)), media_type="text/event-stream")

    async def _stream(self, place: int) -> AsyncIterator[bytes]:
        yield b"retry: 1000\n\n"
        while True:
            changed = self._changed
            closing = self._closing
            end = self._size
            status = {"loaded": self._caught_up, "alive": not self.ended.is_set(), "problem": self._problem}
            while end - place > _PIECE:
                yield os.pread(self._spool.fileno(), _PIECE, place)
                place += _PIECE
            rest, place = os.pread(self._spool.fileno(), end - place, place), end
            told = msgspec.json.encode(status | {"now": time.time()})
            yield b"%bid: %d\nevent: status\ndata: %b\n\n" % (rest, end, told)
            if closing:
                return
            with anyio.move_on_after(_STATUS_EVERY):
                await changed.wait()


async def serve_dashboard(folder: RunFolder, port: Port, linger_seconds: float = 0) -> None:
    """Serve until a signal comes. Then read on for at most `linger_seconds`, so that browsers see the run's end."""
    # On Windows the event loop receives no signals, and Ctrl-C simply cancels it.
    awaited = () if platform.system() == "Windows" else (signal.SIGINT, signal.SIGTERM)
    with tempfile.TemporaryFile() as spool, anyio.open_signal_receiver(*awaited) as signals:
        dashboard = Dashboard(folder, spool, port.token)
        async with anyio.create_task_group() as tasks:
            async with serving(port, dashboard.routes):
                tasks.start_soon(dashboard.follow)
                await anext(signals)
                with anyio.move_on_after(linger_seconds):
                    await dashboard.ended.wait()
                dashboard.close()
            tasks.cancel_scope.cancel()

"""A wire between two loopback ports that a test can cut."""

import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


class Relay:
    def __init__(self, target):
        self.target, self._whole, self._open = target, True, []
        relay = self

        class Handler(BaseRequestHandler):
            def handle(self):
                if relay._whole:
                    with suppress(OSError), socket.create_connection(("127.0.0.1", target)) as far:
                        relay._open += [self.request, far]
                        threading.Thread(target=_copy, args=(self.request, far), daemon=True).start()
                        _copy(far, self.request)

        self._server = ThreadingTCPServer(("127.0.0.1", 0), Handler)
        self.port = self._server.server_address[1]

    def cut(self):
        self._whole = False
        while self._open:
            with suppress(OSError):
                self._open.pop().shutdown(socket.SHUT_RDWR)

    def mend(self):
        self._whole = True

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.cut()
        self._server.shutdown()
        self._server.server_close()


def _copy(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)

"""A wire between two loopback ports that a test can cut, stall and listen in on."""

import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


class Relay:
    def __init__(self, target, tap=None):
        """`tap` makes, for each connection, two functions: for the bytes that went up, and for those that came down."""
        self.target, self._whole, self._open = target, True, []
        self._flowing = threading.Event()
        self._flowing.set()
        relay = self

        class Handler(BaseRequestHandler):
            def handle(self):
                if relay._whole:
                    with suppress(OSError), socket.create_connection(("127.0.0.1", target)) as far:
                        for end in (self.request, far):
                            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                        relay._open += [self.request, far]
                        up, down = tap() if tap else (len, len)
                        threading.Thread(target=relay._copy, args=(self.request, far, up), daemon=True).start()
                        relay._copy(far, self.request, down)

        class Server(ThreadingTCPServer):
            daemon_threads = True

        self._server = Server(("127.0.0.1", 0), Handler)
        self.port = self._server.server_address[1]

    def cut(self):
        self._whole = False
        while self._open:
            with suppress(OSError):
                self._open.pop().shutdown(socket.SHUT_RDWR)

    def stall(self):
        """Nothing passes and nothing is closed, as when a cable is pulled."""
        self._flowing.clear()

    def mend(self):
        self._whole = True
        self._flowing.set()

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.cut()
        self._flowing.set()
        self._server.shutdown()
        self._server.server_close()

    def _copy(self, source, sink, tap):
        with suppress(OSError):
            while data := source.recv(65536):
                self._flowing.wait()
                tap(data)
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

"""Listens in on NATS's protocol, and notes each event that the server acknowledged to a client."""

import json
import re


class Frames:
    """Cuts one direction of a connection into its messages."""

    def __init__(self, verbs, take):
        self._verbs, self._take, self._rest = verbs, take, b""

    def __call__(self, data):
        self._rest += data
        while (end := self._rest.find(b"\r\n")) >= 0:
            words, start = self._rest[:end].split(), end + 2
            if words and words[0] in self._verbs:
                end = start + int(words[-1])
                if len(self._rest) < end + 2:
                    return
                self._take(words, self._rest[start:end])
            self._rest = self._rest[end + 2 :]


class Acks:
    def __init__(self):
        self.ids = set()

    def tap(self):
        asked = {}

        def up(words, message):
            # A client tries its permissions with an empty message to the run "_".
            if words[1].startswith(b"waggle.log.") and not words[1].startswith(b"waggle.log._."):
                asked[words[2]] = re.search(rb'"id":"([^"]+)"', message)[1].decode()

        def down(words, message):
            event = asked.pop(words[1], None)
            if event and words[0] == b"MSG" and "error" not in json.loads(message):
                self.ids.add(event)

        return Frames((b"PUB", b"HPUB"), up), Frames((b"MSG", b"HMSG"), down)

"""A scripted model: an HTTP server on loopback that speaks the providers' wire formats.

A script is a function from a `Request` to a `Reply`. Like the real services, the server rejects a tool call that has no
result, a fifth cache breakpoint and an overlong context.
"""

import itertools
import json
import re
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Literal

from tests.support.protocols import APIS, add_reasoning, api_at, end_early, framed


@dataclass
class Reply:
    calls: list = field(default_factory=list)
    """(name, arguments); arguments as a string go on the wire as they are."""
    text: str = ""
    usage: bool = True
    cached: int = 0
    status: int = 200
    error: dict | None = None
    headers: dict = field(default_factory=dict)
    drop: bool = False
    endless: bool = False
    """A stream that stays open after its last chunk, until the client hangs up."""
    thinking: str = ""
    """Reasoning, with a signature that later requests must bring back."""
    ends: Literal["", "length", "refusal"] = ""
    written: int = 0
    """The output tokens to bill, if not those of the calls and the text."""
    breaks_with: dict | None = None
    """The stream ends with this error."""
    closes: bool = False
    """The stream closes before the chunks that end it."""
    pause: float = 0
    """The seconds between two chunks."""
    body: dict | None = None
    """This JSON is the whole answer, whatever the request asked for."""


def use(name, **arguments):
    return Reply([(name, arguments)])


OPENING_MOVE = use("glob", pattern="*")
"""For the first turn of a script that holds a reply back: a host sends nothing else until its first request is back."""


@dataclass
class Request:
    api: str
    body: dict
    headers: dict
    items: list
    """(kind, id, text), where kind is system, user, assistant, call or result."""
    path: str = ""

    @property
    def room(self):
        """The tokens that the reply may have."""
        fields = self.body | self.body.get("generationConfig", {}) | self.body.get("inferenceConfig", {})
        names = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens")
        (room,) = (fields[name] for name in names if name in fields)
        return room

    @property
    def agent(self):
        found = re.search(r"You are (g\d+-a\d+)", self.text)
        return found and found[1]

    @property
    def model(self):
        return self.body.get("model")

    @property
    def text(self):
        return "\n".join(text for _, _, text in self.items)

    @property
    def results(self):
        return [text for kind, _, text in self.items if kind == "result"]

    @property
    def turn(self):
        """The number of tool results so far."""
        return len(self.results)

    @property
    def tokens(self):
        return len(json.dumps(self.body)) // 4


def steps(*replies):
    """A script that goes through these replies, and then only talks, until its agent gives up."""
    return lambda request: replies[request.turn] if request.turn < len(replies) else Reply(text="I am done.")


class ScriptedModel:
    def __init__(self):
        self.script = steps()
        self.window = 10**9
        self.counts_at_most = 10**9
        """Like a server that silently truncates."""
        self.requests = []
        self.rejected = []
        self.billed = []
        """(input, cached, output) tokens of each answered request."""
        self.pages = {}
        """The JSON, or a function that returns it, at each path that is not a model's."""
        self.streams = True
        self.reasoning_field = "reasoning_content"
        self.binds_reasoning = False
        """Like the newer Claude models: reasoning may be left out, but is refused after a history that has changed."""
        self.roles_alternate = False
        """Like Mistral's templates."""
        self._signed = {}
        self.closing = threading.Event()
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                page = model.pages.get(self.path.partition("?")[0])
                self.send_json(Reply(status=200 if page else 404), page() if callable(page) else page or {})

            def do_POST(self):
                content = self.rfile.read(int(self.headers["Content-Length"]))
                if self.path in model.pages:
                    return self.do_GET()
                body = json.loads(content)
                reply, answer = model._answer(self.path, body, {k.lower(): v for k, v in self.headers.items()})
                if reply.drop:
                    return
                streams = body.get("stream") or "alt=sse" in self.path or self.path.endswith("-stream")
                if streams and model.streams and reply.status == 200 and not reply.body:
                    with suppress(ConnectionError):
                        self.stream(reply, *APIS[api_at(self.path)][2](answer))
                    return
                self.send_json(reply, answer)

            def send_json(self, reply, answer):
                content = json.dumps(answer).encode()
                self.send_response(reply.status)
                for name, value in {
                    "Content-Type": "application/json",
                    "Content-Length": len(content),
                    **reply.headers,
                }.items():
                    self.send_header(name, str(value))
                with suppress(ConnectionError):  # The host was killed.
                    self.end_headers()
                    self.wfile.write(content)

            def stream(self, reply, chunks, ending):
                self.send_response(200)
                for name, value in {"Content-Type": "text/event-stream", **reply.headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                if reply.breaks_with:
                    ending = [{"type": "error", "error": reply.breaks_with}]
                for chunk in chunks if reply.endless or reply.closes else [*chunks, *ending]:
                    self.wfile.write(framed(chunk))
                    if reply.pause:
                        model.closing.wait(reply.pause)
                if reply.endless:
                    self.rfile.read(1)

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

        self._server = Server(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.flags = ("--model", "openai:scripted", "--base-url", f"{self.origin}/v1")

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def longest(self, agent):
        """The last request of the agent's first conversation."""
        requests = [request for request in self.requests if request.agent == agent]
        return next((one for one, two in itertools.pairwise(requests) if two.turn < one.turn), requests[-1])

    def _answer(self, path, body, headers):
        api = api_at(path)
        read, write, _ = APIS[api]
        request = Request(api, body, headers, list(read(body)), path)
        reply = self._rejection(request)
        if reply:
            self.rejected.append(reply.error["message"])
        else:
            self.requests.append(request)
            reply = self.script(request)
        if reply.body:
            return reply, reply.body
        if reply.status != 200 or reply.drop:
            return reply, {
                "type": "error",
                "error": {"type": "invalid_request_error", "message": "refused", **(reply.error or {})},
            }
        calls = [(f"call_{uuid.uuid4().hex[:12]}", name, arguments) for name, arguments in reply.calls]
        usage = (
            min(request.tokens, self.counts_at_most),
            reply.cached,
            reply.written or len(json.dumps([reply.calls, reply.text])) // 4 + 1,
        )
        self.billed.append(usage)
        answer = write(body, reply.text, calls, *(usage if reply.usage else (0, 0, 0)))
        if reply.thinking:
            signature = uuid.uuid4().hex
            add_reasoning(api, answer, reply.thinking, signature, self.reasoning_field)
            self._signed |= {call: (signature, request.items) for call, _, _ in calls[:1]}
        if reply.ends:
            end_early(api, answer, reply.ends == "length")
        return reply, answer

    def _rejection(self, request):
        def bad(message, code=None):
            return Reply(status=400, error={"message": message, "code": code})

        waiting, previous = set(), None
        for kind, call, _ in [*request.items, ("user", None, "")]:
            if kind == "result" and call not in waiting:
                return bad("a tool result answers no call")
            if waiting and kind != "result" and (kind != "call" or previous != "call"):
                return bad("a tool call has no result")
            waiting = waiting | {call} if kind == "call" else waiting - {call}
            previous = kind
        sent = json.dumps(request.body)
        for signature, history in filter(None, (self._signed.get(call) for _, call, _ in request.items)):
            if signature not in sent and not self.binds_reasoning:
                return bad("a tool call has lost its reasoning")
            if signature in sent and self.binds_reasoning and request.items[: len(history)] != history:
                return bad("reasoning follows another history than its own")
        if self.roles_alternate:
            for first, second in itertools.pairwise(message["role"] for message in request.body["messages"]):
                if second == "user" and first in ("user", "tool"):
                    return bad(f"Unexpected role 'user' after role '{first}'")
        if re.findall(r'"ttl": "(\w+)"', sent) != sorted(re.findall(r'"ttl": "(\w+)"', sent)):
            return bad("a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block")
        if sent.count('"cache_control": {') > 4:
            return bad("A maximum of 4 blocks with cache_control may be provided.")
        if request.tokens > self.window:
            if request.api == "/messages":
                return bad(f"prompt is too long: {request.tokens} tokens > {self.window} maximum")
            return bad(f"This model's maximum context length is {self.window} tokens.", "context_length_exceeded")
        return None

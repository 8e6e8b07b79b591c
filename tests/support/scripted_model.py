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


def use(name, **arguments):
    return Reply([(name, arguments)])


@dataclass
class Request:
    api: str
    body: dict
    headers: dict
    items: list
    """(kind, id, text), where kind is system, user, assistant, call or result."""

    @property
    def agent(self):
        found = re.search(r"You are (g\d+-a\d+)", self.text)
        return found and found[1]

    @property
    def model(self):
        return self.body["model"]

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
        self.closing = threading.Event()
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                reply, answer = model._answer(self.path, body, {k.lower(): v for k, v in self.headers.items()})
                if reply.drop:
                    return
                if (body.get("stream") or "alt=sse" in self.path) and reply.status == 200:
                    with suppress(ConnectionError):
                        self.stream(reply, *_APIS[_api_at(self.path)][2](answer))
                    return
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
                self.send_header("Content-Type", "text/event-stream")
                self.end_headers()
                for chunk in chunks if reply.endless else [*chunks, *ending]:
                    name = f"event: {chunk['type']}\n" if "type" in chunk else ""
                    self.wfile.write(f"{name}data: {json.dumps(chunk)}\n\n".encode())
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
        api = _api_at(path)
        read, write, _ = _APIS[api]
        request = Request(api, body, headers, list(read(body)))
        reply = self._rejection(request)
        if reply:
            self.rejected.append(reply.error["message"])
        else:
            self.requests.append(request)
            reply = self.script(request)
        if reply.status != 200 or reply.drop:
            return reply, {
                "type": "error",
                "error": {"type": "invalid_request_error", "message": "refused", **(reply.error or {})},
            }
        calls = [(f"call_{uuid.uuid4().hex[:12]}", name, arguments) for name, arguments in reply.calls]
        usage = (
            min(request.tokens, self.counts_at_most),
            reply.cached,
            len(json.dumps([reply.calls, reply.text])) // 4 + 1,
        )
        self.billed.append(usage)
        return reply, write(body, reply.text, calls, *(usage if reply.usage else (0, 0, 0)))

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
        if json.dumps(request.body).count('"cache_control": {') > 4:
            return bad("A maximum of 4 blocks with cache_control may be provided.")
        if request.tokens > self.window:
            if request.api == "/messages":
                return bad(f"prompt is too long: {request.tokens} tokens > {self.window} maximum")
            return bad(f"This model's maximum context length is {self.window} tokens.", "context_length_exceeded")
        return None


def _api_at(path):
    return next(name for name in _APIS if name in path.replace(":streamGenerate", ":generate"))


def _text(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or [])


def _as_json(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _read_chat(body):
    for message in body["messages"]:
        if message["role"] == "tool":
            yield "result", message["tool_call_id"], _text(message["content"])
            continue
        yield message["role"], None, _text(message.get("content"))
        for call in message.get("tool_calls", []):
            yield "call", call["id"], call["function"]["arguments"]


def _write_chat(body, text, calls, sent, cached, answered):
    message = {"role": "assistant", "content": text or None}
    if calls:
        message["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": _as_json(arguments)}}
            for id, name, arguments in calls
        ]
    usage = {
        "prompt_tokens": sent,
        "completion_tokens": answered,
        "total_tokens": sent + answered,
        "prompt_tokens_details": {"cached_tokens": cached},
    }
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    return {
        "id": "chat",
        "object": "chat.completion",
        "created": 1,
        "model": body["model"],
        "provider": "scripted",
        "choices": [choice],
        "usage": usage if sent else None,
    }


def _pieces(text):
    return [text[start : start + 3] for start in range(0, len(text), 3)]


def _stream_chat(answer):
    """The chunks of the reply, and those that end it."""
    message, head = answer["choices"][0]["message"], {**answer, "object": "chat.completion.chunk", "usage": None}
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in _pieces(message["content"] or ""))]
    for index, call in enumerate(message.get("tool_calls", [])):
        deltas.append({"tool_calls": [{**call, "index": index, "function": {**call["function"], "arguments": ""}}]})
        pieces = _pieces(call["function"]["arguments"])
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in pieces]
    last = {"index": 0, "delta": {}, "finish_reason": answer["choices"][0]["finish_reason"]}
    chunks = [{**head, "choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    return chunks, [{**head, "choices": [last]}, {**head, "choices": [], "usage": answer["usage"]}]


def _stream_messages(answer):
    start = {**answer, "content": [], "stop_reason": None, "usage": {**answer["usage"], "output_tokens": 1}}
    chunks = [{"type": "message_start", "message": start}]
    for index, block in enumerate(answer["content"]):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": piece} for piece in _pieces(block["text"])]
        else:
            pieces = _pieces(json.dumps(block["input"]))
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        chunks.append({"type": "content_block_start", "index": index, "content_block": {**block, **empty}})
        chunks += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        chunks.append({"type": "content_block_stop", "index": index})
    usage = {"output_tokens": answer["usage"]["output_tokens"]}
    last = {"type": "message_delta", "delta": {"stop_reason": answer["stop_reason"]}, "usage": usage}
    return chunks, [last, {"type": "message_stop"}]


def _read_responses(body):
    yield "system", None, body.get("instructions") or ""
    for item in body["input"]:
        if item.get("type") == "function_call":
            yield "call", item["call_id"], item["arguments"]
        elif item.get("type") == "function_call_output":
            yield "result", item["call_id"], _text(item["output"])
        else:
            yield item["role"], None, _text(item["content"])


def _write_responses(body, text, calls, sent, cached, answered):
    said = [{"type": "output_text", "text": text, "annotations": []}]
    output = (
        [{"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": said}]
        if text
        else []
    )
    output += [
        {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "arguments": _as_json(arguments)}
        for id, name, arguments in calls
    ]
    usage = {
        "input_tokens": sent,
        "output_tokens": answered,
        "total_tokens": sent + answered,
        "input_tokens_details": {"cached_tokens": cached},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": body["model"],
        "status": "completed",
        "output": output,
        "usage": usage,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }


def _stream_responses(answer):
    events = [("created", {"response": {**answer, "status": "in_progress", "output": [], "usage": None}})]
    for index, item in enumerate(answer["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            kind, empty, text = "output_text", {"content": []}, item["content"][0]["text"]
            place |= {"content_index": 0, "logprobs": []}
        else:
            kind, empty, text = "function_call_arguments", {"arguments": ""}, item["arguments"]
        events.append(("output_item.added", {"output_index": index, "item": {**item, **empty}}))
        events += [(f"{kind}.delta", {**place, "delta": piece}) for piece in _pieces(text)]
        events.append(("output_item.done", {"output_index": index, "item": item}))
    events.append(("completed", {"response": answer}))
    chunks = [{"type": f"response.{name}", "sequence_number": at, **rest} for at, (name, rest) in enumerate(events)]
    return chunks[:-1], chunks[-1:]


def _read_messages(body):
    yield "system", None, _text(body.get("system"))
    for message in body["messages"]:
        content = message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if block["type"] == "tool_use":
                yield "call", block["id"], json.dumps(block["input"])
            elif block["type"] == "tool_result":
                yield "result", block["tool_use_id"], _text(block["content"])
            else:
                yield message["role"], None, block.get("text", "")


def _write_messages(body, text, calls, sent, cached, answered):
    content = [{"type": "text", "text": text}] if text else []
    content += [{"type": "tool_use", "id": id, "name": name, "input": arguments} for id, name, arguments in calls]
    usage = {"input_tokens": sent - cached, "cache_read_input_tokens": cached, "output_tokens": answered}
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": content,
        "stop_reason": "tool_use" if calls else "end_turn",
        "usage": usage,
    }


def _read_gemini(body):
    yield "system", None, _text(body["systemInstruction"]["parts"])
    for content in body["contents"]:
        for part in content["parts"]:
            if call := part.get("functionCall"):
                yield "call", call["id"], json.dumps(call.get("args"))
            elif result := part.get("functionResponse"):
                yield "result", result["id"], "".join(map(str, result["response"].values()))
            else:
                yield "user" if content["role"] == "user" else "assistant", None, part["text"]


def _write_gemini(body, text, calls, sent, cached, answered):
    parts = [{"text": text}] if text else []
    parts += [{"functionCall": {"id": id, "name": name, "args": arguments}} for id, name, arguments in calls]
    usage = {"promptTokenCount": sent, "cachedContentTokenCount": cached, "candidatesTokenCount": answered}
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": usage,
    }


def _stream_gemini(answer):
    """Text comes in pieces, and a call whole."""
    parts = []
    for part in answer["candidates"][0]["content"]["parts"]:
        parts += [{"text": piece} for piece in _pieces(part["text"])] if "text" in part else [part]
    chunks = [{"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts]
    last = {"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": "STOP"}
    return chunks, [{**answer, "candidates": [last]}]


_APIS = {
    "/chat/completions": (_read_chat, _write_chat, _stream_chat),
    "/responses": (_read_responses, _write_responses, _stream_responses),
    "/messages": (_read_messages, _write_messages, _stream_messages),
    ":generateContent": (_read_gemini, _write_gemini, _stream_gemini),
}

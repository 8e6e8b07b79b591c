"""Reads the requests, and writes and streams the replies, of each protocol that the scripted model speaks."""

import json
import struct
import zlib


def api_at(path):
    return next(
        name
        for name in APIS
        if name in path.replace(":streamGenerate", ":generate").replace(":streamRawPredict", "/messages")
    )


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
    """A short text is cut inside its words. A long one is not, as each piece costs the client about a millisecond."""
    size = 3 if len(text) <= 150 else 250
    return [text[start : start + size] for start in range(0, len(text), size)]


def _stream_chat(answer):
    """The chunks of the reply, and those that end it."""
    message, head = answer["choices"][0]["message"], {**answer, "object": "chat.completion.chunk", "usage": None}
    own = [{name: piece} for name in ("reasoning_content", "signed") for piece in _pieces(message.get(name, ""))]
    own += [{"reasoning_details": [each]} for each in message.get("reasoning_details", [])]
    deltas = [{"role": "assistant"}, *own, *({"content": piece} for piece in _pieces(message["content"] or ""))]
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
        elif block["type"] == "thinking":
            empty = {"thinking": "", "signature": ""}
            deltas = [{"type": f"{name}_delta", name: block[name]} for name in empty]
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
        elif item.get("type") != "reasoning":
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
        if item["type"] == "reasoning":
            kind, empty, text = "", {"encrypted_content": None}, ""
        elif item["type"] == "message":
            kind, empty, text = "output_text", {"content": []}, item["content"][0]["text"]
            place |= {"content_index": 0, "logprobs": []}
        else:
            kind, empty, text = "function_call_arguments", {"arguments": ""}, item["arguments"]
        events.append(("output_item.added", {"output_index": index, "item": {**item, **empty}}))
        events += [(f"{kind}.delta", {**place, "delta": piece}) for piece in _pieces(text)]
        events.append(("output_item.done", {"output_index": index, "item": item}))
    events.append((answer["status"], {"response": answer}))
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
            elif block["type"] != "thinking":
                yield message["role"], None, block.get("text", "")


def _write_messages(body, text, calls, sent, cached, answered):
    content = [{"type": "text", "text": text}] if text else []
    content += [{"type": "tool_use", "id": id, "name": name, "input": arguments} for id, name, arguments in calls]
    usage = {"input_tokens": sent - cached, "cache_read_input_tokens": cached, "output_tokens": answered}
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": body.get("model", "claude"),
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
    last = {
        "content": {"role": "model", "parts": [{"text": ""}]},
        "finishReason": answer["candidates"][0]["finishReason"],
    }
    return chunks, [{**answer, "candidates": [last]}]


def _read_converse(body):
    yield "system", None, _text(body.get("system"))
    for message in body["messages"]:
        for block in message["content"]:
            if call := block.get("toolUse"):
                yield "call", call["toolUseId"], json.dumps(call["input"])
            elif result := block.get("toolResult"):
                yield "result", result["toolUseId"], _text(result["content"])
            elif "text" in block:
                yield message["role"], None, block["text"]


def _write_converse(body, text, calls, sent, cached, answered):
    blocks = [(None, {"text": text})] if text else []
    blocks += [
        ({"toolUse": {"toolUseId": id, "name": name}}, {"toolUse": {"input": _as_json(arguments)}})
        for id, name, arguments in calls
    ]
    usage = {"inputTokens": sent - cached, "cacheReadInputTokens": cached, "outputTokens": answered}
    return {
        "blocks": blocks,
        "stopReason": "tool_use" if calls else "end_turn",
        "usage": usage | {"totalTokens": sent + answered},
    }


def _stream_converse(answer):
    chunks = [("messageStart", {"role": "assistant"})]
    for index, (start, *deltas) in enumerate(answer["blocks"]):
        place = {"contentBlockIndex": index}
        chunks += [("contentBlockStart", place | {"start": start})] if start else []
        chunks += [*(("contentBlockDelta", place | {"delta": delta}) for delta in deltas), ("contentBlockStop", place)]
    return chunks, [("messageStop", {"stopReason": answer["stopReason"]}), ("metadata", {"usage": answer["usage"]})]


def framed(chunk):
    """A server-sent event, or for Bedrock a message of an AWS event stream."""
    if isinstance(chunk, dict):
        name = f"event: {chunk['type']}\n" if "type" in chunk else ""
        return f"{name}data: {json.dumps(chunk)}\n\n".encode()
    headers = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
        for name, value in {b":message-type": b"event", b":event-type": chunk[0].encode()}.items()
    )
    payload = json.dumps(chunk[1]).encode()
    message = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message += struct.pack(">I", zlib.crc32(message)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


def add_reasoning(api, answer, thinking, signature, field):
    """Put signed reasoning into a reply. With Chat Completions, each server has its own `field` for that."""
    if api == "/chat/completions":
        message = answer["choices"][0]["message"]
        if field == "extra_content":
            for call in message.get("tool_calls", [])[:1]:
                call[field] = {"google": {"thought_signature": signature}}
        elif field == "reasoning_details":
            message[field] = [{"type": "reasoning.encrypted", "data": signature, "index": 0, "format": "unknown"}]
        else:
            message[field] = thinking + signature
    elif api == "/responses":
        item = {"type": "reasoning", "id": f"rs_{signature[:8]}", "summary": [], "encrypted_content": signature}
        answer["output"].insert(0, item)
    elif api == "/messages":
        answer["content"].insert(0, {"type": "thinking", "thinking": thinking, "signature": signature})
    elif api == "/converse-stream":
        deltas = ({"reasoningContent": each} for each in ({"text": thinking}, {"signature": signature}))
        answer["blocks"].insert(0, (None, *deltas))
    else:
        for part in [part for part in answer["candidates"][0]["content"]["parts"] if "functionCall" in part][:1]:
            part["thoughtSignature"] = signature


def end_early(api, answer, ran_out):
    """Mark a reply as one that ran out of room, or else as a refusal."""
    if api == "/chat/completions":
        answer["choices"][0]["finish_reason"] = "length" if ran_out else "content_filter"
    elif api == "/responses":
        reason = "max_output_tokens" if ran_out else "content_filter"
        answer.update(status="incomplete", incomplete_details={"reason": reason})
    elif api == "/messages":
        answer["stop_reason"] = "max_tokens" if ran_out else "refusal"
    elif api == "/converse-stream":
        answer["stopReason"] = "max_tokens" if ran_out else "content_filtered"
    else:
        answer["candidates"][0]["finishReason"] = "MAX_TOKENS" if ran_out else "SAFETY"


APIS = {
    "/converse-stream": (_read_converse, _write_converse, _stream_converse),
    "/chat/completions": (_read_chat, _write_chat, _stream_chat),
    "/responses": (_read_responses, _write_responses, _stream_responses),
    "/messages": (_read_messages, _write_messages, _stream_messages),
    ":generateContent": (_read_gemini, _write_gemini, _stream_gemini),
}

"""A model server on loopback that speaks Ollama's, OpenAI's and Anthropic's protocols, and fails on request.

with StandIn(lambda prompt: "text", faults=one_in(5)) as server:
    connect("openai/stand-in", base_url=server.base_url("openai"))   # or pass server.environment() to a process
"""

import contextlib
import itertools
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from eneros_sim.llm.client import Message, Request

MODEL = "stand-in"
FAULTS = (429, 500, "cut", 503, "stall", "half")
CHAT_PATHS = {
    "/api/chat": "ollama",
    "/v1/chat/completions": "openai",
    "/v1/responses": "responses",
    "/v1/messages": "anthropic",
}


@dataclass
class Answer:
    """More than text. `tool_calls` holds (name, arguments); `finish` is "stop", "length" or "refused"."""

    text: str = ""
    thinking: str = ""
    tool_calls: tuple = ()
    finish: str = "stop"


@dataclass
class Raw:
    """A response to send as it is."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


@dataclass
class Seen:
    method: str
    path: str
    headers: object
    body: object


def one_in(n, faults=FAULTS):
    """Every nth chat call fails, in each way by turns."""
    return itertools.chain.from_iterable([*[None] * (n - 1), fault] for fault in itertools.cycle(faults))


class StandIn:
    """Answers each chat call with `answer(prompt)`: text or an `Answer`. The prompt is as `FunctionClient` gives it.

    `faults` gives one item for each chat call: None, an HTTP status, a `Raw`, "cut" (no response), "half" (half of
    one), "stall" (silence for `stall_s`, then a cut), "trickle" (spaces without end) or "echo" (the key, as the reply).
    Every error echoes the key that was sent. With `key`, any other gets a 401. With `models=None`, none are listed.
    `seen` holds every request, and `answered` the prompts that reached `answer`.
    """

    def __init__(self, answer=lambda prompt: "ok", *, faults=(), delay_s=0, stall_s=2, key=None, models=(MODEL,)):
        self.answer, self.faults, self.delay_s, self.stall_s, self.key = answer, iter(faults), delay_s, stall_s, key
        self.models = None if models is None else list(models)
        self.seen, self.answered = [], []
        self.lock, self.closing = threading.Lock(), threading.Event()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.stand_in = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    @property
    def chats(self):
        return [seen for seen in self.seen if seen.path in CHAT_PATHS]

    def base_url(self, provider):
        return f"{self.url}/v1" if provider == "openai" else self.url

    def environment(self, key=None):
        """Variables that point every client here, with this key in place of any real one."""
        keys = dict.fromkeys(("OLLAMA_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY"), key or self.key or "")
        return {"OLLAMA_HOST": self.url, "OPENAI_BASE_URL": f"{self.url}/v1", "ANTHROPIC_BASE_URL": self.url, **keys}


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):  # clients time out, and are killed
            super().handle()

    def serve(self):
        self.stand_in = stand_in = self.server.stand_in
        length = int(self.headers.get("Content-Length", 0))
        content = self.rfile.read(length)
        if len(content) < length:
            return
        body = json.loads(content or "null")
        stand_in.seen.append(Seen(self.command, self.path, self.headers, body))
        self.sent_key = self.headers.get("Authorization", "").partition(" ")[2]
        if stand_in.key is not None and self.sent_key != stand_in.key:
            self.fail(401)
        elif self.path in CHAT_PATHS:
            self.chat(CHAT_PATHS[self.path], body)
        else:
            self.look_up(stand_in.models, body)

    do_GET = do_POST = do_DELETE = serve

    def look_up(self, models, body):
        if models is not None and self.path == "/api/tags":
            self.send(Raw(200, {"models": [{"name": name if ":" in name else f"{name}:latest"} for name in models]}))
        elif models is not None and self.path == "/v1/models":
            self.send(Raw(200, {"object": "list", "data": [{"id": name} for name in models]}))
        elif self.path == "/api/delete" and body["model"] in models:
            models.remove(body["model"])
            self.send(Raw(200))
        else:
            self.fail(404)

    def chat(self, provider, body):
        stand_in = self.stand_in
        with stand_in.lock:
            fault = next(stand_in.faults, None)
        if fault is not None and fault != "echo":
            self.fail(fault)
            return
        if stand_in.models and body["model"] not in stand_in.models:
            self.fail(404)
            return
        prompt = _prompt(body)
        stand_in.closing.wait(stand_in.delay_s)
        stand_in.answered.append(prompt)
        key = self.sent_key
        answer = Answer(key, key, [(key, {key: key})]) if fault else stand_in.answer(prompt)
        answer = Answer(answer) if isinstance(answer, str) else answer
        tokens = len(prompt.split()), len(f"{answer.text} {answer.thinking}".split()), len(answer.thinking.split())
        whole = SPELLINGS[provider](body["model"], answer, *tokens)
        self.send(streamed(anthropic_events(whole)) if body.get("stream") else Raw(200, whole))

    def fail(self, fault):
        if isinstance(fault, Raw):
            self.send(fault)
        elif isinstance(fault, int):
            message = f"failed for the key {self.sent_key}"
            error = message if self.path.startswith("/api/") else {"type": "api_error", "message": message}
            self.send(
                Raw(fault, {"type": "error", "error": error}, {"Retry-After": "0", "X-Key": self.sent_key}), message
            )
        elif fault == "stall":
            self.stand_in.closing.wait(self.stand_in.stall_s)
        elif fault == "half":
            self.send(Raw(200, '{"message": {"con', {"Content-Length": "100"}))
        elif fault == "trickle":
            self.send(Raw(200, " ", {"Content-Length": "1000000"}))
            while not self.stand_in.closing.wait(0.01):
                self.wfile.write(b" ")
        elif fault != "cut":
            raise ValueError(f"unknown fault {fault!r}")

    def send(self, raw, reason=None):
        content = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
        self.send_response(raw.status, reason)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **raw.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)


def _prompt(body):
    messages = [Message(role="system", content=body["system"])] if "system" in body else []
    for turn in body.get("messages") or filter(None, map(_as_turn, body["input"])):
        blocks = turn["content"] if isinstance(turn["content"], list) else [{"type": "text", "text": turn["content"]}]
        for block in blocks:
            role = "tool" if block["type"] == "tool_result" else turn["role"]
            messages.append(Message(role=role, content=block.get("text") or block.get("content") or ""))
    return Request(messages=tuple(messages)).as_prompt()


def _as_turn(item):
    if item.get("type") == "function_call_output":
        return {"role": "tool", "content": item["output"]}
    return {"role": "assistant", "content": ""} if item.get("type") == "function_call" else "role" in item and item


def _ollama(model, answer, read, written, thought):
    calls = [{"function": {"name": name, "arguments": arguments}} for name, arguments in answer.tool_calls]
    return {
        "model": model,
        "message": {"role": "assistant", "content": answer.text, "thinking": answer.thinking, "tool_calls": calls},
        "done": True,
        "done_reason": "length" if answer.finish == "length" else "stop",
        "prompt_eval_count": read,
        "eval_count": written,
    }


def _openai(model, answer, read, written, thought):
    message = {"role": "assistant", "content": answer.text}
    if answer.finish == "refused":
        message |= {"content": None, "refusal": answer.text}
    if answer.thinking:
        message["reasoning_content"] = answer.thinking
    for index, (name, arguments) in enumerate(answer.tool_calls):
        function = {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
        message.setdefault("tool_calls", []).append({"id": f"call_{index}", "type": "function", "function": function})
    finish = "length" if answer.finish == "length" else "tool_calls" if answer.tool_calls else "stop"
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
            "completion_tokens_details": {"reasoning_tokens": thought},
        },
    }


def _responses(model, answer, read, written, thought):
    items = []
    if answer.thinking:
        summary = [{"type": "summary_text", "text": answer.thinking}]
        items.append({"id": "rs_1", "type": "reasoning", "summary": summary, "encrypted_content": "sealed"})
    if answer.text:
        part = {"type": "output_text", "text": answer.text, "annotations": []}
        content = [{"type": "refusal", "refusal": answer.text} if answer.finish == "refused" else part]
        items.append({"id": "msg_1", "type": "message", "role": "assistant", "status": "completed", "content": content})
    for index, (name, arguments) in enumerate(answer.tool_calls):
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        ids = {"id": f"fc_{index}", "call_id": f"call_{index}"}
        items.append({"type": "function_call", **ids, "name": name, "arguments": text})
    cut = answer.finish == "length"
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 0.0,
        "model": model,
        "status": "incomplete" if cut else "completed",
        "error": None,
        "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
        "output": items,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": read,
            "input_tokens_details": {"cached_tokens": read // 2, "cache_write_tokens": 0},
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": thought},
            "total_tokens": read + written,
        },
    }


def _anthropic(model, answer, read, written, thought):
    blocks = [{"type": "thinking", "thinking": answer.thinking, "signature": "signed"}] if answer.thinking else []
    blocks += [{"type": "text", "text": answer.text}] if answer.text else []
    for index, (name, arguments) in enumerate(answer.tool_calls):
        blocks.append({"type": "tool_use", "id": f"toolu_{index}", "name": name, "input": arguments})
    stop = "tool_use" if answer.tool_calls else "end_turn"
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": blocks,
        "stop_reason": {"length": "max_tokens", "refused": "refusal"}.get(answer.finish, stop),
        "usage": {
            "input_tokens": read - read // 2,
            "cache_read_input_tokens": read // 2,
            "output_tokens": written,
            "output_tokens_details": {"thinking_tokens": thought},
        },
    }


def anthropic_events(message):
    """A message as a stream gives it, with each text in three pieces."""
    early = {name: count for name, count in message["usage"].items() if "input" in name}
    late = {name: count for name, count in message["usage"].items() if name not in early}
    empty = {"content": [], "stop_reason": None, "usage": early | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | empty}
    for index, block in enumerate(message["content"]):
        texts = {part: block[part] for part in ("text", "thinking", "signature", "input") if part in block}
        start = block | {part: {} if part == "input" else "" for part in texts}
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for part, value in texts.items():
            text = value if isinstance(value, str) else json.dumps(value)
            kind, key = ("input_json", "partial_json") if part == "input" else (part, part)
            for piece in [text] if part == "signature" else [text[:5], text[5:9], text[9:]]:
                yield {"type": "content_block_delta", "index": index, "delta": {"type": f"{kind}_delta", key: piece}}
        yield {"type": "content_block_stop", "index": index}
    stop = {name: value for name, value in message.items() if name.startswith("stop_")}
    yield {"type": "message_delta", "delta": stop, "usage": late}
    yield {"type": "message_stop"}


def streamed(events):
    text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in [{"type": "ping"}, *events])
    return Raw(200, text, {"Content-Type": "text/event-stream; charset=utf-8"})


SPELLINGS = {"ollama": _ollama, "openai": _openai, "responses": _responses, "anthropic": _anthropic}

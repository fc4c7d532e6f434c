"""A model's server on loopback, speaking OpenAI's and Anthropic's wire formats, errors included.

with StandIn(answer=lambda system, messages: "text") as server:
    for name, value in server.env().items():
        monkeypatch.setenv(name, value)
"""

import json
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

PATHS = {"/v1/chat/completions": "openai", "/anthropic/v1/messages": "anthropic"}

# The status, then OpenAI's type and code, Anthropic's type, and a message.
ERRORS = {
    400: ("invalid_request_error", None, "invalid_request_error", "The request is not valid."),
    401: ("invalid_request_error", "invalid_api_key", "authentication_error", "Incorrect API key provided."),
    402: (
        "insufficient_quota",
        "insufficient_quota",
        "billing_error",
        "Check your plan and billing details.",
    ),
    403: ("invalid_request_error", None, "permission_error", "You may not use the specified resource."),
    404: ("invalid_request_error", "model_not_found", "not_found_error", "The model does not exist."),
    413: ("invalid_request_error", None, "request_too_large", "Request exceeds the maximum size."),
    429: ("requests", "rate_limit_exceeded", "rate_limit_error", "Rate limit reached for requests."),
    500: ("server_error", None, "api_error", "The server had an error while processing your request."),
    529: ("server_error", None, "overloaded_error", "Overloaded"),
}


@dataclass
class Response:
    """An `answer` may return one of these. The body is JSON, bytes, or an iterator of bytes to trickle."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Stopped:
    """An `answer` may return one of these to end for another reason: "cut_off" or "refused"."""

    text: str
    reason: str


@dataclass
class ToolCall:
    """An `answer` may return one of these to call a tool."""

    name: str
    arguments: dict


class StandIn:
    def __init__(self, answer=lambda system, messages: "ok", *, key=None, model=None):
        self.answer = answer
        # From a list of texts to their vectors, or to a Response.
        self.embed = lambda texts: [[1.0] for _ in texts]
        self.key = key
        self.model = model
        # Parameters that get the 400 of a model that does not take them.
        self.unsupported = set()
        self.requests = []
        self.headers = []
        self._failures = deque()
        self._lock = threading.Lock()

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url, self.anthropic_url = f"{origin}/v1", f"{origin}/anthropic"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def env(self, provider="openai"):
        return {
            "MEMORYREVIEW_MODEL": self.model or "stand-in",
            "MEMORYREVIEW_MODEL_URL": self.url if provider == "openai" else self.anthropic_url,
            "MEMORYREVIEW_MODEL_KEY": self.key or "stand-in-key",
            "MEMORYREVIEW_MODEL_PROVIDER": provider,
        }

    def fail_next(self, status, times=1, *, message=None, code=None, retry_after="0.001"):
        """One call tries four times on a 429 or a 5xx. The short Retry-After keeps tests quick."""
        self._failures.extend([(status, message, code, retry_after)] * times)

    def respond(self, provider, headers, body):
        with self._lock:
            self.requests.append(body)
            self.headers.append(headers)
            failure = self._failures.popleft() if self._failures else None
        if failure:
            return _error(provider, *failure)
        if refusal := self._refusal(provider, headers, body):
            return refusal
        messages = [message for message in body["messages"] if message["role"] != "system"]
        systems = [message["content"] for message in body["messages"] if message["role"] == "system"]
        answer = self.answer(body.get("system", "\n\n".join(systems)), messages)
        if isinstance(answer, Response):
            return answer
        if isinstance(answer, ToolCall):
            return Response(_tool_call(provider, body, answer))
        stopped = answer if isinstance(answer, Stopped) else Stopped(answer, "finished")
        return Response((_completion if provider == "openai" else _message)(body, stopped))

    def respond_with_embeddings(self, headers, body):
        self.requests.append(body)
        self.headers.append(headers)
        if isinstance(vectors := self.embed(body["input"]), Response):
            return vectors
        items = [{"object": "embedding", "index": n, "embedding": each} for n, each in enumerate(vectors)]
        # Out of order, which the format allows.
        return Response({"object": "list", "model": body["model"], "data": items[::-1]})

    def _refusal(self, provider, headers, body):
        key = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        if self.key and key != self.key:
            said = f"Incorrect API key provided: {key}." if provider == "openai" else "invalid x-api-key"
            return _error(provider, 401, said)
        if self.model and body["model"] != self.model:
            missing = f"The model `{body['model']}` does not exist or you do not have access to it."
            return _error(provider, 404, missing if provider == "openai" else f"model: {body['model']}")
        for name in sorted(self.unsupported & body.keys()):
            instead = " Use 'max_completion_tokens' instead." if name == "max_tokens" else ""
            said = f"Unsupported parameter: '{name}' is not supported with this model.{instead}"
            return _error(provider, 400, said, "unsupported_parameter")
        fault = _fault(provider, body)
        return _error(provider, 400, fault) if fault else None


def _fault(provider, body):
    """What a real server would object to."""
    messages = body["messages"]
    roles, keys = {"user", "assistant"}, {"role", "content"}
    if provider == "openai":
        roles |= {"system", "tool"} if "tools" in body else {"system"}
        keys |= {"tool_calls", "tool_call_id"} if "tools" in body else set()
    if not messages or any(message["role"] not in roles for message in messages):
        return "messages: Unexpected role."
    if any(each.keys() - keys or not (each.get("content") or each.get("tool_calls")) for each in messages):
        return "messages: Each message must have content, and no extra inputs."
    calls, results = _call_ids(messages)
    # A request that continues a thread holds only the new messages.
    if "thread" not in body and (calls != results or len(set(calls)) < len(calls)):
        return "messages: Each tool call needs an id of its own, and one result."
    if calls and "tools" not in body:
        return "Requests that include tool calls must define tools."
    if provider == "anthropic" and messages[-1]["role"] != "user":
        return "This model does not support prefill. The conversation must end with a user message."
    if provider == "anthropic" and "max_tokens" not in body:
        return "max_tokens: Field required"
    return None


def _call_ids(messages):
    """The ids of the tool calls and of their results, in either format."""
    blocks = [
        block for each in messages if isinstance(each.get("content"), list) for block in each["content"]
    ]
    calls = [call["id"] for each in messages for call in each.get("tool_calls", [])]
    results = [each["tool_call_id"] for each in messages if each["role"] == "tool"]
    calls += [block["id"] for block in blocks if block["type"] == "tool_use"]
    return calls, results + [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]


def _tool_call(provider, body, call):
    if provider == "anthropic":
        block = {"type": "tool_use", "id": "toolu_standin", "name": call.name, "input": call.arguments}
        return _message(body, Stopped("", "finished")) | {"content": [block], "stop_reason": "tool_use"}
    reply = _completion(body, Stopped("", "finished"))
    function = {"name": call.name, "arguments": json.dumps(call.arguments)}
    calls = [{"id": f"call_{uuid4().hex}", "type": "function", "function": function}]
    reply["choices"][0]["message"] |= {"content": None, "tool_calls": calls}
    reply["choices"][0]["finish_reason"] = "tool_calls"
    return reply


def _usage(body, text):
    return len(json.dumps([body.get("system"), body["messages"]])) // 4, len(text) // 4 + 1


def _completion(body, stopped):
    read, written = _usage(body, stopped.text)
    refused = stopped.reason == "refused"
    message = {
        "role": "assistant",
        "content": None if refused else stopped.text,
        "refusal": stopped.text if refused else None,
    }
    reason = "length" if stopped.reason == "cut_off" else "stop"
    return {
        "id": "chatcmpl-standin",
        "object": "chat.completion",
        "created": 1_700_000_000,
        "model": body["model"],
        "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": reason}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }


def _message(body, stopped):
    read, written = _usage(body, stopped.text)
    return {
        "id": "msg_standin",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": [{"type": "text", "text": stopped.text}],
        "stop_reason": {"finished": "end_turn", "cut_off": "max_tokens", "refused": "refusal"}[
            stopped.reason
        ],
        "stop_sequence": None,
        "usage": {"input_tokens": read, "output_tokens": written},
    }


def _error(provider, status, message=None, code=None, retry_after=None):
    kind, usual_code, anthropic_kind, usual = ERRORS.get(status, ERRORS[500 if status >= 500 else 400])
    headers = {"Retry-After": retry_after} if retry_after and (status == 429 or status >= 500) else {}
    if provider == "openai":
        body = {
            "error": {"message": message or usual, "type": kind, "param": None, "code": code or usual_code}
        }
    else:
        error = {"type": anthropic_kind, "message": message or usual}
        body = {"type": "error", "error": error, "request_id": "req_standin"}
    return Response(body, status, headers)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        if self.path in PATHS:
            response = self.server.stand_in.respond(PATHS[self.path], headers, body)
        elif self.path == "/v1/embeddings":
            response = self.server.stand_in.respond_with_embeddings(headers, body)
        else:
            response = _error("openai", 404, f"Invalid URL (POST {self.path})", "unknown_url")
        # The client may have timed out, or been killed.
        with suppress(ConnectionError):
            self._send(response)

    def _send(self, response):
        body = response.body
        if isinstance(body, dict | list):
            body = json.dumps(body).encode()
        self.send_response(response.status)
        for name, value in {"Content-Type": "application/json", **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in [body] if isinstance(body, bytes) else body:
            self.wfile.write(chunk)

    def log_message(self, *arguments):
        pass

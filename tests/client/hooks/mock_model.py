"""A scripted model on loopback, which speaks the APIs that Claude Code, Codex and Gemini CLI call."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from uuid import uuid4


class MockModel(ThreadingHTTPServer):
    """Gives the replies in `script` in turn. One that starts with "$ " is a shell command to run."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests = [], []
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        # A request without tools is on the side, such as for the session's title.
        if is_main := bool(body.get("tools")):
            self.server.requests.append(json.dumps(body, ensure_ascii=False))
        reply = self.server.script.pop(0) if is_main and self.server.script else "Done."
        api = _openai if "/responses" in self.path else _gemini if "/models/" in self.path else _anthropic
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in api(reply, reply[2:] if reply.startswith("$ ") else None, uuid4().hex):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())


def _anthropic(text, command, name):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{name}", "type": "message", "role": "assistant", "model": "mock", "content": []}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    if command:
        block = {"type": "tool_use", "id": f"toolu_{name}", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
    stop = {"stop_reason": "tool_use" if command else "end_turn"}
    yield {"type": "message_start", "message": message | {"usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": stop, "usage": usage}
    yield {"type": "message_stop"}


def _openai(text, command, name):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    if command:
        arguments = json.dumps({"cmd": command})
        item = {"type": "function_call", "call_id": name, "name": "exec_command", "arguments": arguments}
    yield {"type": "response.created", "response": {"id": name}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": name}}


def _gemini(text, command, name):
    call = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
    content = {"role": "model", "parts": [call if command else {"text": text}]}
    yield {"candidates": [{"content": content, "finishReason": "STOP"}]}

"""Writes a session as Claude Code does."""

import json
from uuid import uuid4


def user(text):
    return _line("user", text)


def reply(text):
    return _line("assistant", [{"type": "text", "text": text}])


def tool(name, arguments, output, failed=False):
    call = uuid4().hex
    return [
        _line("assistant", [{"type": "tool_use", "id": call, "name": name, "input": arguments}]),
        _line("user", [{"type": "tool_result", "tool_use_id": call, "content": output, "is_error": failed}]),
    ]


def bash(command, output="", code=0):
    return tool("Bash", {"command": command}, f"Exit code {code}\n{output}" if code else output, bool(code))


def _line(role, content):
    return {
        "type": role,
        "uuid": str(uuid4()),
        "sessionId": "s-1",
        "message": {"role": role, "content": content},
    }


def append(path, *lines):
    with path.open("a") as file:
        file.writelines(json.dumps(line) + "\n" for line in lines)

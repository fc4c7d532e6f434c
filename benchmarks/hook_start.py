"""Times a coding agent's hook beside a bare Python: python benchmarks/hook_start.py

The hook gets a prompt, and a server that refuses the connection, so this is all its work but the waiting.
"""

import json
import socket
import subprocess
import sys
import time
from statistics import median
from tempfile import TemporaryDirectory

GOAL, ROUNDS = 8, 60
EVENT = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": "Run the tests."}
COMMANDS = {"bare": ["-c", "pass"], "hook": ["-P", "-m", "memoryreview.client.hooks", "claude-code"]}


def seconds(arguments: list[str], env: dict[str, str]) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], input=json.dumps(EVENT).encode(), env=env, check=True)
    return time.perf_counter() - start


def main() -> None:
    with TemporaryDirectory() as home, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        env = {"HOME": home, "MEMORYREVIEW_URL": url, "MEMORYREVIEW_TOKEN": "mr_any"}
        rounds = [[seconds(arguments, env) for arguments in COMMANDS.values()] for _ in range(ROUNDS)]
    bare, hook = map(median, zip(*rounds, strict=True))
    print(f"Bare: {bare * 1000:.0f} ms. Hook: {hook * 1000:.0f} ms, {hook / bare:.1f} times. Goal: {GOAL}.")
    sys.exit(hook > GOAL * bare)


if __name__ == "__main__":
    main()

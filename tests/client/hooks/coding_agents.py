"""Runs the real coding agents, cut off from everything but a server and a mock model of our own."""

import ctypes
import fcntl
import json
import os
import shutil
import socket
import struct
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "agents/node_modules/.bin"
_NEW_NETWORK, _SET_FLAGS, _UP = 0x40000000, 0x8914, 0x41


@contextmanager
def only_loopback():
    """Put this thread, and all that it starts, in a network namespace of its own."""
    libc = ctypes.CDLL(None)
    if not hasattr(libc, "unshare"):
        pytest.skip("Other vendors' programs are run only in a network namespace, which needs Linux.")
    with Path("/proc/thread-self/ns/net").open() as outside:
        if libc.unshare(_NEW_NETWORK) != 0:
            pytest.skip("Other vendors' programs are run only in a network namespace, which needs root.")
        try:
            with socket.socket() as any_socket:
                fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack("16sH14x", b"lo", _UP))
            yield
        finally:
            assert libc.setns(outside.fileno(), _NEW_NETWORK) == 0


class Laptop:
    """A scratch home and repository, with no variables but its own."""

    def __init__(self, folder, model):
        if not (node := shutil.which("node")) or not PROGRAMS.exists():
            pytest.skip("The coding agents need Node, and are installed by: make node")
        assert [name for _, name in socket.if_nameindex()] == ["lo"]
        self.model, self.home, self.repository = model, folder / "user", folder / "shop"
        self.home.mkdir()
        self.repository.mkdir()
        path = os.pathsep.join([str(PROGRAMS), str(Path(node).parent), "/usr/bin", "/bin"])
        self.env = {"HOME": str(self.home), "PATH": path, "DO_NOT_TRACK": "1"}
        self.run("git", "init", "--quiet")

    def run(self, *words, **env):
        ran = subprocess.run(
            words,
            cwd=self.repository,
            env=self.env | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    def ask(self, tool, prompt, *script, resume=False):
        """Return what the model was sent first."""
        self.model.script, self.model.requests = list(script), []
        {"claude-code": self._claude, "codex": self._codex, "gemini": self._gemini}[tool](prompt, resume)
        return self.model.requests[0]

    def _claude(self, prompt, resume):
        quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_TELEMETRY": "1"}
        words = ["claude", "-p", prompt, "--allowedTools", "Bash", *["--continue"] * resume]
        self.run(*words, ANTHROPIC_BASE_URL=self.model.url, ANTHROPIC_API_KEY="dummy", **quiet)

    def _codex(self, prompt, resume):
        self._write(
            ".codex/config.toml",
            f"""model = "mock"
            model_provider = "mock"
            sandbox_mode = "danger-full-access"
            check_for_update_on_startup = false
            analytics.enabled = false
            model_providers.mock = {{ name = "mock", base_url = "{self.model.url}/v1", env_key = "MOCK_KEY" }}
            projects."{self.repository}".trust_level = "trusted"
            """,
        )
        # A user trusts the hooks once, under /hooks. This flag is Codex's way for a script.
        words = ["codex", "exec", "--dangerously-bypass-hook-trust", *["resume", "--last"] * resume, prompt]
        self.run(*words, MOCK_KEY="dummy")

    def _gemini(self, prompt, resume):
        quiet = {"privacy": {"usageStatisticsEnabled": False}, "telemetry": {"enabled": False}}
        self._write(
            ".gemini/settings.json",
            json.dumps(quiet | {"security": {"auth": {"selectedType": "gemini-api-key"}}}),
        )
        self._write(".gemini/trustedFolders.json", json.dumps({str(self.repository): "TRUST_FOLDER"}))
        words = ["gemini", "-m", "mock", "--yolo", "-p", prompt, *["--resume", "latest"] * resume]
        self.run(*words, GEMINI_API_KEY="dummy", GOOGLE_GEMINI_BASE_URL=self.model.url)

    def _write(self, name, text):
        (self.home / name).parent.mkdir(exist_ok=True)
        (self.home / name).write_text(text)

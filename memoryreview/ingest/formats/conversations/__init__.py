"""Logs of conversations and trajectories."""

from memoryreview.ingest.formats.conversations import (
    atif,
    chatgpt,
    claude_ai,
    claude_code,
    cline,
    codex,
    cursor,
    gemini_cli,
    inspect_logs,
    message_logs,
    opencode,
    pi,
    qwen_code,
    swe_agent,
    tau_bench,
)
from memoryreview.ingest.source import Format

FORMATS: tuple[Format, ...] = (
    atif.FORMAT,
    chatgpt.FORMAT,
    claude_ai.FORMAT,
    claude_code.FORMAT,
    cline.FORMAT,
    codex.FORMAT,
    cursor.FORMAT,
    gemini_cli.FORMAT,
    inspect_logs.FORMAT,
    opencode.FORMAT,
    pi.FORMAT,
    qwen_code.FORMAT,
    swe_agent.FORMAT,
    tau_bench.FORMAT,
    message_logs.ANTHROPIC,
    message_logs.OPENAI,
)

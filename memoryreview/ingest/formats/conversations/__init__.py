"""Logs of conversations and trajectories."""

from memoryreview.ingest.formats.conversations import (
    atif,
    chatgpt,
    claude_code,
    codex,
    cursor,
    gemini_cli,
    message_logs,
    swe_agent,
    tau_bench,
)
from memoryreview.ingest.source import Format

# Message logs come last, because most of the others hold lists of messages too.
FORMATS: tuple[Format, ...] = (
    atif.FORMAT,
    chatgpt.FORMAT,
    claude_code.FORMAT,
    codex.FORMAT,
    cursor.FORMAT,
    gemini_cli.FORMAT,
    swe_agent.FORMAT,
    tau_bench.FORMAT,
    message_logs.ANTHROPIC,
    message_logs.OPENAI,
)

"""Other systems' memory stores."""

from memoryreview.ingest.formats.stores import (
    ace,
    awm,
    cheatsheet,
    claude_memory,
    clin,
    hermes,
    letta,
    markdown,
    mcp_memory,
    mem0,
    notes,
    observe,
    rules,
)
from memoryreview.ingest.source import Format

FORMATS: tuple[Format, ...] = (
    *rules.FORMATS,
    markdown.FORMAT,
    claude_memory.FORMAT,
    hermes.FORMAT,
    letta.FORMAT,
    mcp_memory.FORMAT,
    mem0.FORMAT,
    notes.FORMAT,
    cheatsheet.FORMAT,
    observe.FORMAT,
    ace.FORMAT,
    awm.FORMAT,
    clin.FORMAT,
)

"""Other systems' memory stores."""

from memoryreview.ingest.formats.stores import (
    ace,
    awm,
    cheatsheet,
    claude_memory,
    clin,
    letta,
    markdown,
    mem0,
    notes,
    observe,
    rules,
)
from memoryreview.ingest.source import Format

# Formats detected by file name come before those detected by content.
FORMATS: tuple[Format, ...] = (
    *rules.FORMATS,
    markdown.FORMAT,
    claude_memory.FORMAT,
    letta.FORMAT,
    mem0.FORMAT,
    notes.FORMAT,
    cheatsheet.FORMAT,
    observe.FORMAT,
    ace.FORMAT,
    awm.FORMAT,
    clin.FORMAT,
)

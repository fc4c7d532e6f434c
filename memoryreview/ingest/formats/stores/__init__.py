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
)
from memoryreview.ingest.source import Format

# Those that are known by a file's name go before those that are known by its look.
FORMATS: tuple[Format, ...] = (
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

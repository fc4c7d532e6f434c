"""Every format. A new one is a module with a `FORMAT`, and a line in its group's list."""

from memoryreview.ingest.formats import conversations, native, spans, stores, tables
from memoryreview.ingest.source import Format

# In the order in which they are asked. The native file goes first: it knows itself only by sure signs.
FORMATS: dict[str, Format] = {
    each.name: each
    for each in (native.FORMAT, *spans.FORMATS, *stores.FORMATS, *conversations.FORMATS, *tables.FORMATS)
}

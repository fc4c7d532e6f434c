"""The registry of formats. To add one, write a module with a `FORMAT` and list it in its package."""

from memoryreview.ingest.formats import conversations, native, spans, stores, tables
from memoryreview.ingest.source import Format

# In detection order. The native format is first, because it matches only files that are clearly its own.
FORMATS: dict[str, Format] = {
    each.name: each
    for each in (native.FORMAT, *spans.FORMATS, *stores.FORMATS, *conversations.FORMATS, *tables.FORMATS)
}

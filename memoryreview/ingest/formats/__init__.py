"""The registry of formats. To add one, write a module with a `FORMAT` and list it in its package."""

from memoryreview.ingest.formats import conversations, native, spans, stores, tables
from memoryreview.ingest.source import Format

FORMATS: dict[str, Format] = {
    each.name: each
    for each in (*native.FORMATS, *spans.FORMATS, *stores.FORMATS, *conversations.FORMATS, *tables.FORMATS)
}

"""Traces made of spans.

`otlp`, `langfuse` and `langsmith` parse their records into `Span` objects. `reconstruct` turns a trace's
spans into a conversation, and `trace_files` makes an episode of each trace in an import's files.
"""

from memoryreview.ingest.formats.spans import langfuse, langsmith, otlp
from memoryreview.ingest.source import Format

FORMATS: tuple[Format, ...] = (otlp.FORMAT, langfuse.FORMAT, langsmith.FORMAT)

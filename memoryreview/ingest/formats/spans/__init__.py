"""Traces made of spans.

`otlp` and `langfuse` parse their records into `Span` objects. `reconstruct` turns a trace's spans into a
conversation, and `trace_files` makes an episode of each trace in a file.
"""

from memoryreview.ingest.formats.spans import langfuse, otlp
from memoryreview.ingest.source import Format

FORMATS: tuple[Format, ...] = (otlp.FORMAT, langfuse.FORMAT)

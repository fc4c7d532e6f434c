"""Traces made of spans.

`otlp` and `langfuse` turn their records into the one `Span`. `weaving` makes a trace's spans into a
conversation, and `traces` makes that an episode.
"""

from memoryreview.ingest.formats.spans import langfuse, otlp
from memoryreview.ingest.source import Format

FORMATS: tuple[Format, ...] = (otlp.FORMAT, langfuse.FORMAT)

"""Tables of episodes or cases."""

from memoryreview.ingest.formats.tables import cases, episodes
from memoryreview.ingest.source import Format

FORMATS: tuple[Format, ...] = (cases.FORMAT, episodes.FORMAT)

"""Tables of episodes or cases."""

from memoryreview.ingest.formats.tables import cases, episodes
from memoryreview.ingest.source import Format

# Cases come first, because any other table is read as episodes.
FORMATS: tuple[Format, ...] = (cases.FORMAT, episodes.FORMAT)

"""Tables of episodes or cases."""

from memoryreview.ingest.formats.tables import cases, episodes
from memoryreview.ingest.source import Format

# Cases go first: any table that does not say it holds them is taken for episodes.
FORMATS: tuple[Format, ...] = (cases.FORMAT, episodes.FORMAT)

"""Where the tests find the manual, and the public data that is kept beside the checkout."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
DATA = ROOT.parent / "shared" / "data"

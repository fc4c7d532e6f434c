"""Quotes several steps of an episode in one source."""

from collections.abc import Iterable

from memoryreview.lib.text.budget import clip
from memoryreview.models import Episode

# This goes between the steps. The checks and the pages look for each step in turn.
GAP = "\n…\n"
_STEP_TOKENS = 200


def quote_steps(episode: Episode, steps: Iterable[int]) -> str:
    """Return the start of each of these turns, in order. A position that does not exist is ignored."""
    texts = (episode.turns[step].text for step in sorted(set(steps)) if 0 <= step < len(episode.turns))
    quoted = (clip(text.strip(), _STEP_TOKENS).removesuffix("…") for text in texts)
    return GAP.join(filter(None, quoted))

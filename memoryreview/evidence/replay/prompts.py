from collections.abc import Set

from memoryreview.lib.text.cleaning import digest
from memoryreview.models import Family, Prompt


class Prompts:
    """Stores a family's memory blocks, each once. Use it under the project's lock."""

    def __init__(self, family: Family) -> None:
        self._family = family
        self._known: dict[str, Prompt] = {}

    def store(self, text: str, holds: Set[str]) -> int:
        """`holds` names every version, revision and episode whose words are in the text."""
        key = digest([self._family.pk, text])
        if key not in self._known:
            defaults = {"family": self._family, "text": text, "holds": sorted(holds)}
            self._known[key] = Prompt.objects.get_or_create(digest=key, defaults=defaults)[0]
        prompt = self._known[key]
        if more := holds - set(prompt.holds):
            prompt.holds = sorted({*prompt.holds, *more})
            prompt.save(update_fields=["holds"])
        return prompt.pk

"""Text for the benchmarks, from CLINC150: requests that people wrote, so word frequencies are realistic."""

import json
import random
from collections import defaultdict
from pathlib import Path

# A request and its intent.
Request = tuple[str, str]


class Corpus:
    def __init__(self, folder: Path) -> None:
        data = json.loads((folder / "data_full.json").read_text(encoding="utf-8"))
        self.splits: dict[str, list[Request]] = {
            name: [(text, intent) for text, intent in data[name]] for name in ("train", "val", "test")
        }
        self.by_intent: dict[str, list[str]] = defaultdict(list)
        for text, intent in self.splits["train"]:
            self.by_intent[intent].append(text)
        self._intents = sorted(self.by_intent)
        self.chance = random.Random(0)

    def sentences(self, count: int) -> list[str]:
        """Return requests that share one intent."""
        return self.chance.sample(self.by_intent[self.chance.choice(self._intents)], count)

    def lesson(self) -> dict[str, str]:
        """Return a lesson of about 35 words."""
        *text, condition = self.sentences(4)
        return {"text": ". ".join(text) + ".", "applies_when": condition}

    def queries(self, count: int) -> list[str]:
        """Return distinct queries that are never stored as memories."""
        return [text for text, _ in random.Random(1).sample(self.splits["test"], count)]

"""The word lists and phrases of the checks, as data.

No list is ever complete. Before adding a word, look for a rule that needs none.
"""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def load_words(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__name__) / f"{name}.toml").read_text(encoding="utf-8"))

"""Masks credentials in what is about to leave this machine."""

import os
import re
from typing import Any

from .credentials import mask_credentials

_SECRET_VARIABLE = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD|PASS)$")
_SHORTEST_SECRET, _LONGEST_SECRET = 12, 300


class Masker:
    """Masks what looks like a credential, and the value of each secret variable, whatever it looks like."""

    def __init__(self) -> None:
        values = (value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name))
        self._known = [value for value in values if len(value) >= _SHORTEST_SECRET]

    def text(self, text: str) -> str:
        for secret in self._known:
            text = text.replace(secret, "[removed]")
        return mask_credentials(text)

    def value(self, value: Any, name: str = "") -> Any:
        """Mask every string in a JSON value. A field's name, such as "password", counts as its label."""
        if isinstance(value, dict):
            return {key: self.value(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item, name) for item in value]
        if not isinstance(value, str):
            return value
        label = f'"{name}": "'
        if len(value) > _LONGEST_SECRET or not (masked := self.text(f'{label}{value}"')).startswith(label):
            return self.text(value)
        return masked.removeprefix(label).removesuffix('"')

"""The Python client. The names in `__all__` are public: see docs/how-to/python.md.

clients/python builds this folder a second time, as the package `memoryreview_client`. So its imports are
relative, and it must import neither Django nor the rest of memoryreview.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import (
    Conflict,
    Error,
    Forbidden,
    Invalid,
    NotFound,
    Refused,
    TooMany,
    Unauthenticated,
    Unavailable,
)

if TYPE_CHECKING:
    from .clients import AsyncClient, Client
    from .results import Episode, Example, File, Finding, Memory, Note, Proposal, Recall, Run

__all__ = [
    "AsyncClient",
    "Client",
    "Conflict",
    "Episode",
    "Error",
    "Example",
    "File",
    "Finding",
    "Forbidden",
    "Invalid",
    "Memory",
    "NotFound",
    "Note",
    "Proposal",
    "Recall",
    "Refused",
    "Run",
    "TooMany",
    "Unauthenticated",
    "Unavailable",
]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Load the HTTP library and pydantic on first use. A hook needs neither, and must start fast."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(".clients" if name.endswith("Client") else ".results", __name__), name)

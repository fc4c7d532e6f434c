"""The Python client. The names in `__all__` are public: see docs/how-to/python.md.

clients/python builds this folder a second time, as the package `memoryreview_client`. So its imports are
relative, and it must import neither Django nor the rest of memoryreview.
"""

from .clients import AsyncClient, Client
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

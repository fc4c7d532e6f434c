"""The Python client. It does not load Django. Every name here is public: see docs/how-to/python.md."""

from memoryreview.client.asynchronous import AsyncClient
from memoryreview.client.errors import (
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
from memoryreview.client.results import Episode, Example, File, Finding, Memory, Note, Proposal, Recall, Run
from memoryreview.client.synchronous import Client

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

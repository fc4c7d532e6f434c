"""The server and token that `init` saved for a repository, and requests to that server."""

import json
import os
from http.client import HTTPException
from pathlib import Path
from typing import Any, NamedTuple
from urllib import request

from ..defaults import DEFAULT_URL
from ..errors import Refused, Unavailable
from . import home


class Connection(NamedTuple):
    folder: str
    family: str
    url: str
    token: str

    def post(self, path: str, body: bytes, timeout: float) -> Any:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        # With these handlers alone it follows no redirect, which would take the token elsewhere.
        opener = request.OpenerDirector()
        for handler in (
            request.ProxyHandler,
            request.HTTPHandler,
            request.HTTPSHandler,
            request.UnknownHandler,
        ):
            opener.add_handler(handler())
        try:
            with opener.open(
                request.Request(f"{self.url}/api/v1/{path}", body, headers), timeout=timeout
            ) as response:
                answer = json.load(response)
            if response.status == 200:
                return answer
            raise Refused(answer["detail"], response.status)
        except (OSError, HTTPException, ValueError, LookupError, TypeError) as error:
            raise Unavailable(f"No answer from memoryreview at {self.url}: {error}") from error


def saved_connection(folder: Path, family: str | None) -> Connection | None:
    """Return the folder's connection or, as in a second clone or a worktree, the family's newest."""
    fitting = [each for each in _load() if family in (None, each.family)]
    enclosing = [each for each in fitting if folder.resolve().is_relative_to(each.folder)]
    if enclosing:
        return max(enclosing, key=lambda each: len(each.folder))
    return fitting[0] if fitting and family else None


def find_connection(folder: Path, family: str | None) -> Connection | None:
    """Like `saved_connection`, but a token in the environment comes first."""
    saved = saved_connection(folder, family)
    if not (token := os.environ.get("MEMORYREVIEW_TOKEN", "").strip()):
        return saved
    base = saved or Connection("", family or folder.name, DEFAULT_URL, "")
    return base._replace(token=token, url=os.environ.get("MEMORYREVIEW_URL", "").rstrip("/") or base.url)


def save(connection: Connection) -> None:
    _store([connection, *(each for each in _load() if each[:2] != connection[:2])])


def forget(folder: Path) -> None:
    _store([each for each in _load() if each.folder != str(folder)])


def _load() -> list[Connection]:
    return [Connection(**each) for each in home.read_json(Path.home() / home.FOLDER / "connections.json", [])]


def _store(connections: list[Connection]) -> None:
    home.write_json(home.folder() / "connections.json", [each._asdict() for each in connections])

"""What waits to be sent. A transcript is written here first, and deleted once the server has it."""

import os
import time
from hashlib import sha256
from pathlib import Path

from ..errors import Refused, Unavailable
from . import home
from .connection import Connection
from .tools import Json

_TIMEOUT = 3
# Sending these again would not help. Any other refusal, such as of a revoked token, can be mended.
_HOPELESS = (400, 409, 413, 422)


class Spool:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.folder = home.folder("spool", name_for(connection.folder, connection.family))

    def add(self, body: Json) -> None:
        home.write_json(self.folder / f"{time.time_ns()}-{os.getpid()}.json", body)

    def waiting(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9]*.json"))

    def send(self, seconds: float) -> None:
        """Send the oldest first, until the time is up or the server fails. A repeat does no harm."""
        deadline = time.monotonic() + seconds
        for path in self.waiting():
            try:
                self._send(path)
            except FileNotFoundError:
                # Another hook has sent it.
                continue
            except (Refused, Unavailable) as error:
                home.log(f"A transcript waits to be sent. {error}")
                return
            if time.monotonic() > deadline:
                return

    def _send(self, path: Path) -> None:
        try:
            self.connection.post("transcripts", path.read_bytes(), _TIMEOUT)
        except Refused as refusal:
            if refusal.status not in _HOPELESS:
                raise
            kept = path.replace(home.folder("refused") / path.name)
            home.log(f"The server refused a transcript, which is kept as {kept}. {refusal}")
        else:
            path.unlink()


def name_for(*parts: str) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:24]

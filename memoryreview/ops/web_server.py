"""How granian is started, by `serve` and by the benchmarks."""

import contextlib
import socket
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException

from memoryreview.lib.errors import Misconfigured

# Idle connections cost little, and must not keep a new one out.
_CONNECTIONS = 16_384


def arguments(host: str, port: int, workers: int, application: str = "memoryreview.rsgi") -> list[str]:
    """Return the arguments after `python -m` that start granian."""
    return [
        *("granian", f"{application}:application", "--interface", "rsgi", "--no-ws", "--log-level", "error"),
        *("--host", host, "--port", str(port), "--workers", str(workers)),
        *("--backpressure", str(_CONNECTIONS), "--workers-kill-timeout", "3"),
    ]


_WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @property
    def reachable_host(self) -> str:
        return _WILDCARDS.get(self.host, self.host)

    @property
    def everywhere(self) -> bool:
        return self.host in _WILDCARDS

    @property
    def url(self) -> str:
        host = self.reachable_host
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"

    def claim(self) -> str:
        """Check that the port is free, and return the IP address to listen on.

        Granian would silently share a port that is in use.
        """
        try:
            family, kind, _, _, address = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)[0]
            with socket.socket(family, kind) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind(address)
        except (OSError, UnicodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "This is not a host name"
            raise Misconfigured(
                f"Cannot listen on {self.host} port {self.port}: {cause}. Try another --port or --host."
            ) from error
        return str(address[0])

    def answers(self) -> bool:
        """Return whether a server at this address passes its health check."""
        try:
            with contextlib.closing(HTTPConnection(self.reachable_host, self.port, timeout=5)) as http:
                http.request("GET", "/healthz", headers={"Host": "localhost"})
                return http.getresponse().status == 200
        except (OSError, HTTPException):
            return False

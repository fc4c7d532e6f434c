"""Posts to a URL that a project's admin chose, with guards against server-side request forgery."""

import socket
import ssl
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from threading import Timer
from typing import Any

import httpx2
from django.conf import settings

DEADLINE_SECONDS = 15.0
CONNECT_SECONDS = 4.0
# The delay before each attempt.
PAUSES = (0.0, 0.5, 2.0)

_NAT64 = ip_network("64:ff9b::/96")
_UNICAST = ip_network("2000::/3")
_TOO_SLOW = "The server did not answer in time."


class Undelivered(Exception):
    """Delivery failed. An admin sees the message, so it must not hold the URL or the server's response."""


class _Transient(Undelivered):
    """A failure that an immediate retry may fix."""


def post(url: str, body: bytes, headers: Mapping[str, str]) -> None:
    """Post the body, with retries. Raise `Undelivered` unless the server answers 2xx."""
    target = httpx2.URL(url)
    end = time.monotonic() + DEADLINE_SECONDS
    addresses = _checked_addresses(target.raw_host.decode())
    failure: Undelivered = Undelivered(_TOO_SLOW)
    for number, pause in enumerate(PAUSES):
        if (left := end - time.monotonic() - pause) <= 0:
            break
        time.sleep(pause)
        try:
            return _attempt(target, addresses[number % len(addresses)], body, headers, left)
        except _Transient as error:
            failure = error
    raise failure


def resolve(host: str) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


def transport() -> httpx2.BaseTransport:
    return httpx2.HTTPTransport()


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast
    if address.ipv4_mapped or address in _NAT64:
        return is_public(IPv4Address(int(address) & 0xFFFFFFFF))
    # A tunnel's address hides another, and `is_global` is true of much that was never assigned.
    return address in _UNICAST and address.is_global and not (address.sixtofour or address.teredo)


def _checked_addresses(host: str) -> list[str]:
    found = [ip_address(address) for address in dict.fromkeys(_look_up(host))]
    if not found:
        raise Undelivered("The host name was not found.")
    if not settings.ALLOW_PRIVATE_ADDRESSES and not all(map(is_public, found)):
        raise Undelivered(
            "The host has a private address. The operator can allow those with "
            "MEMORYREVIEW_ALLOW_PRIVATE_ADDRESSES=1."
        )
    # The second attempt uses the other IP version, as one of the two is often unreachable.
    others = [address for address in found if address.version != found[0].version]
    return [str(address) for address in dict.fromkeys([found[0], *others[:1], *found])]


def _look_up(host: str) -> list[str]:
    # The system's resolver takes no timeout, so it runs in a thread.
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(resolve, host).result(DEADLINE_SECONDS)
    except TimeoutError as error:
        raise Undelivered("Looking up the host name took too long.") from error
    except (OSError, UnicodeError):
        return []
    finally:
        pool.shutdown(wait=False)


def _attempt(
    target: httpx2.URL, address: str, body: bytes, headers: Mapping[str, str], seconds: float
) -> None:
    end = time.monotonic() + seconds
    timeout = httpx2.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS))
    try:
        with (
            _disconnect_at(end) as trace,
            # A proxy from the environment would connect to addresses that were never checked.
            httpx2.Client(transport=transport(), trust_env=False, timeout=timeout) as client,
            # Connect to the checked address, because a second DNS lookup could give another one.
            client.stream(
                "POST",
                target.copy_with(host=address),
                content=body,
                headers={**headers, "Host": target.netloc.decode(), "User-Agent": "memoryreview"},
                extensions={"sni_hostname": target.raw_host.decode(), "trace": trace},
                follow_redirects=False,
            ) as response,
        ):
            # The body is never read, so its size does not matter.
            status = response.status_code
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise (_Transient(_TOO_SLOW) if time.monotonic() >= end else _to_undelivered(error)) from error
    _require_success(status)


@contextmanager
def _disconnect_at(end: float) -> Iterator[Any]:
    """Yield a trace hook that closes the connection at `end`.

    The HTTP library's timeouts apply to each read, so a server that sends a byte a second never hits them.
    """
    watched: list[tuple[socket.socket, Timer]] = []

    def trace(step: str, info: dict[str, Any]) -> None:
        if step == "connection.connect_tcp.complete":
            # A copy, because starting TLS takes the original's descriptor away.
            copy = info["return_value"].get_extra_info("socket").dup()
            timer = Timer(end - time.monotonic(), _disconnect, [copy])
            watched.append((copy, timer))
            timer.start()

    try:
        yield trace
    finally:
        for copy, timer in watched:
            timer.cancel()
            timer.join()
            copy.close()


def _disconnect(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _to_undelivered(error: Exception) -> Undelivered:
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if cause:
        return Undelivered("The server's certificate is not trusted, has expired, or is for another name.")
    if isinstance(error, httpx2.TimeoutException):
        return _Transient(_TOO_SLOW)
    if isinstance(error, httpx2.ConnectError):
        return _Transient("Could not connect to the server.")
    return _Transient("The server hung up, or its answer was not HTTP.")


def _require_success(status: int) -> None:
    if 300 <= status < 400:
        raise Undelivered(f"The server answered with a redirect ({status}). Add the final URL instead.")
    if status == 408 or status >= 500:
        raise _Transient(f"The server had an internal error ({status}).")
    if status == 429:
        raise Undelivered("The server asked for fewer requests (429).")
    if not 200 <= status < 300:
        raise Undelivered(f"The server refused the notice ({status}). Check the URL and the secret.")

import ssl
import subprocess
from threading import Event

import httpx2
import pytest

from memoryreview.ops.notices import outbound
from memoryreview.ops.notices.outbound import Undelivered, post
from tests.ops.notices.conftest import Receiver, serving

PUBLIC, PUBLIC_6 = "93.184.216.34", "2606:2800:220:1::1"
NOT_PUBLIC = [
    *("127.0.0.1", "10.1.2.3", "172.16.0.9", "192.168.1.1", "169.254.7.7", "100.64.0.1", "0.0.0.0"),
    *("192.0.2.1", "224.0.0.9", "255.255.255.255", "::1", "::", "fe80::7%eth0", "fd12::7", "fec0::7"),
    *("ff0e::7", "::ffff:10.1.2.3", "::10.1.2.3", "64:ff9b::10.1.2.3", "2002:a01:203::", "2001::7"),
]


def fake_transport(monkeypatch, handler):
    monkeypatch.setattr(outbound, "transport", lambda: httpx2.MockTransport(handler))


@pytest.fixture
def no_connections(monkeypatch):
    fake_transport(monkeypatch, lambda request: pytest.fail(f"It tried to connect to {request.url}."))


@pytest.mark.parametrize("address", NOT_PUBLIC)
def test_one_address_that_is_not_public_refuses_the_host(names, no_connections, address):
    names["hooks.test"] = [PUBLIC, address]
    with pytest.raises(Undelivered, match="private address"):
        post("https://hooks.test/", b"", {})


def test_an_unknown_name_is_explained(no_connections):
    with pytest.raises(Undelivered, match="not found"):
        post("https://hooks.test/", b"", {})


def test_a_resolver_that_hangs_is_given_up_on(monkeypatch, no_connections):
    released = Event()
    monkeypatch.setattr(outbound, "resolve", lambda host: released.wait(30) and [])
    monkeypatch.setattr(outbound, "DEADLINE_SECONDS", 0.01)
    with pytest.raises(Undelivered, match="took too long"):
        post("https://hooks.test/", b"", {})
    released.set()


def test_every_try_goes_to_an_address_that_was_checked(monkeypatch, names):
    names["hooks.test"], seen = [PUBLIC, "93.184.216.35", PUBLIC_6], []

    def unreachable_at_first(request):
        names["hooks.test"] = ["10.1.2.3"]
        seen.append((request.url.host, request.headers["Host"], request.extensions["sni_hostname"]))
        if len(seen) == 1:
            raise httpx2.ConnectError("")
        return httpx2.Response(204)

    fake_transport(monkeypatch, unreachable_at_first)
    post("https://hooks.test:8443/", b"", {})
    assert seen == [(address, "hooks.test:8443", "hooks.test") for address in (PUBLIC, PUBLIC_6)]


@pytest.mark.parametrize(
    ("status", "tries", "words"),
    [(503, 3, "internal error"), (404, 1, "refused"), (429, 1, "fewer"), (307, 1, "redirect")],
)
def test_only_a_passing_fault_is_tried_again(receiver, status, tries, words):
    receiver.answers = [status] * 5
    with pytest.raises(Undelivered, match=words):
        post(receiver.url, b"{}", {})
    assert [path for path, _, _ in receiver.requests] == ["/s3cret-path"] * tries


def test_a_proxy_in_the_environment_is_not_used(monkeypatch, receiver):
    with serving(Receiver()) as proxy:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.server_port}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        post(receiver.url, b"{}", {})
    assert (len(receiver.requests), proxy.requests) == (1, [])


def dripping(start):
    def answer(handler):
        handler.wfile.write(start)
        while not handler.server.closing.wait(0.02):
            handler.wfile.write(b"x")

    return answer


def test_headers_that_never_end_meet_the_deadline(monkeypatch, receiver):
    monkeypatch.setattr(outbound, "DEADLINE_SECONDS", 0.5)
    receiver.answers = [dripping(b"HTTP/1.1 200 OK\r\nSlow: ")]
    with pytest.raises(Undelivered, match="in time"):
        post(receiver.url, b"{}", {})


def test_a_body_that_never_ends_is_not_read(receiver):
    receiver.answers = [dripping(b"HTTP/1.1 200 OK\r\nContent-Length: 9999999999\r\n\r\n")]
    post(receiver.url, b"{}", {})
    assert len(receiver.requests) == 1


def test_the_certificate_must_be_for_the_name_in_the_url(monkeypatch, names, settings, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=hooks.test"
    options = ["-addext", "subjectAltName=DNS:hooks.test", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *options], check=True, capture_output=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    settings.ALLOW_PRIVATE_ADDRESSES = True
    names["hooks.test"] = names["other.test"] = ["127.0.0.1"]
    context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Receiver()
    context.load_cert_chain(certificate, key)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    with serving(server):
        post(f"https://hooks.test:{server.server_port}/", b"{}", {})
        with pytest.raises(Undelivered, match="certificate"):
            post(f"https://other.test:{server.server_port}/", b"{}", {})
    assert len(server.requests) == 1

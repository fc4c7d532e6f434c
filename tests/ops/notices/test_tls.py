"""Real TLS, against a mail server and a web server on loopback whose certificates a test authority signs."""

import socket
import ssl
from contextlib import contextmanager
from importlib import import_module

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from django.apps import apps
from django.db import connection
from standardwebhooks import Webhook

from memoryreview.models import Destination
from memoryreview.ops.notices import webhook
from memoryreview.ops.notices.destinations import send_test
from tests.erasure.test_erasing import tables_holding
from tests.ops.notices.conftest import Receiver, serving
from tests.ops.notices.test_sending import add

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data", "ignore:Requiring AUTH")
PAGE = "/p/default/settings/notices"


@pytest.fixture
def authority(tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    return authority


def certified(authority, name):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name).configure_cert(context)
    return context


class Inbox(list):
    async def handle_DATA(self, server, session, envelope):
        encrypted = server.transport.get_extra_info("ssl_object") is not None
        self.append((envelope.rcpt_tos, envelope.content.decode(), encrypted and session.authenticated))
        return "250 OK"


@contextmanager
def mail_server(settings, scheme, context, password="p%40ss"):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    tls = (
        {"ssl_context": context, "auth_require_tls": False} if scheme == "smtps" else {"tls_context": context}
    )
    controller = Controller(
        inbox := Inbox(),
        "127.0.0.1",
        port,
        authenticator=lambda *given: AuthResult(success=given[-1].password == b"p@ss", handled=False),
        **tls,
    )
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_URL, settings.EMAIL_FROM = f"{scheme}://bot:{password}@127.0.0.1:{port}", "bot@example.com"
    controller.start()
    try:
        yield inbox
    finally:
        controller.stop()


@pytest.mark.parametrize("scheme", ["smtp+starttls", "smtps"])
class TestMail:
    def test_a_digest_arrives_encrypted_and_signed_in(self, world, settings, authority, tick, scheme):
        with mail_server(settings, scheme, certified(authority, "127.0.0.1")) as inbox:
            add(world, "team@example.com", kind="email", period="hourly")
            proposal = world.propose()
            tick(hours=2)
        ((recipients, text, secure),) = inbox
        assert (recipients, secure) == (["team@example.com"], True) and proposal["id"] in text

    @pytest.mark.parametrize(
        ("name", "password", "cause"),
        [("other.test", "p%40ss", "secure connection"), ("127.0.0.1", "no", "password")],
    )
    def test_a_failure_is_named(self, world, settings, authority, scheme, name, password, cause):
        with mail_server(settings, scheme, certified(authority, name), password) as inbox:
            error = send_test(add(world, "team@example.com", kind="email").pk, actor=world.operator)
        assert cause in error and inbox == []


@pytest.fixture
def https(names, settings):
    names["hooks.test"], settings.ALLOW_PRIVATE_ADDRESSES = ["127.0.0.1"], True

    def start(context):
        server = Receiver()
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url = server.url.replace("http:", "https:")
        return serving(server)

    return start


def test_a_webhook_over_https_verifies_with_the_secret_that_was_shown(world, authority, https, tick):
    admin = world.browser("admin")
    with https(certified(authority, "hooks.test")) as receiver:
        page = admin.post(PAGE, {"kind": "webhook", "address": receiver.url, "topics": "new"})
        proposal = world.propose()
        tick()
    ((_, headers, body),) = receiver.requests
    assert proposal["id"] in str(Webhook(secret := page.context["secret"]).verify(body, dict(headers)))
    assert tables_holding(secret.removeprefix("whsec_").lower()) == []


@pytest.mark.parametrize("fault", ["name", "authority"])
def test_a_webhook_is_not_sent_under_a_bad_certificate(world, authority, https, fault):
    context = certified(authority, "other.test") if fault == "name" else certified(trustme.CA(), "hooks.test")
    with https(context) as receiver:
        error = send_test(add(world, receiver.url).pk, actor=world.operator)
    assert "certificate" in error and receiver.requests == []


def test_under_another_key_the_cause_is_named_and_a_new_secret_works(world, receiver, settings):
    destination = add(world, receiver.url)
    settings.SECRET_KEY = "The key of another machine."
    assert "MEMORYREVIEW_SECRET_KEY" in send_test(destination.pk, actor=world.operator)
    secret = world.browser("admin").post(PAGE, {"renew": destination.pk}).context["secret"]
    assert send_test(destination.pk, actor=world.operator) is None
    ((_, headers, body),) = receiver.requests
    assert Webhook(secret).verify(body, dict(headers))


def test_a_secret_from_an_earlier_release_is_encrypted_and_still_signs(world, receiver):
    destination = add(world, receiver.url)
    Destination.objects.update(secret=(secret := webhook.new_secret()))
    migration = import_module("memoryreview.migrations.0004_case_edits_and_secrets")
    migration.forwards(apps, connection.schema_editor())
    send_test(destination.pk, actor=world.operator)
    ((_, headers, body),) = receiver.requests
    assert Webhook(secret).verify(body, dict(headers)) and secret not in Destination.objects.get().secret

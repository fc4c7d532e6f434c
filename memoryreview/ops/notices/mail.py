"""Sends a notice as an e-mail, through the operator's mail server."""

import smtplib
import ssl
from typing import Any
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.core.mail import EmailMessage, get_connection

from memoryreview.models import Destination
from memoryreview.ops.notices.notice import Notice, headline, overview_lines, sections
from memoryreview.ops.notices.outbound import Undelivered

TIMEOUT_SECONDS = 10
_PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}
# The first match is reported. The server's own message is not, because it may contain a user name.
_ERROR_MESSAGES: tuple[tuple[type[Exception], str], ...] = (
    (smtplib.SMTPAuthenticationError, "The mail server refused the user name or the password."),
    (smtplib.SMTPRecipientsRefused, "The mail server refused this address."),
    (smtplib.SMTPSenderRefused, "The mail server refused the sender, MEMORYREVIEW_EMAIL_FROM."),
    (smtplib.SMTPNotSupportedError, "The mail server does not offer what MEMORYREVIEW_EMAIL_URL asks for."),
    (smtplib.SMTPResponseException, "The mail server refused the message."),
    (ssl.SSLError, "Could not make a secure connection to the mail server."),
    (OSError, "Could not reach the mail server."),
    (ValueError, "The address, MEMORYREVIEW_EMAIL_FROM or MEMORYREVIEW_EMAIL_URL is not valid."),
)


def problem() -> str | None:
    """Return what is wrong with the e-mail settings, or None."""
    try:
        server()
    except Undelivered as error:
        return str(error)
    return None


def server() -> dict[str, Any]:
    """Parse MEMORYREVIEW_EMAIL_URL into options for Django's mail backend."""
    if not (settings.EMAIL_URL and settings.EMAIL_FROM):
        raise Undelivered(
            "E-mail is not set up. The operator must set MEMORYREVIEW_EMAIL_URL and MEMORYREVIEW_EMAIL_FROM."
        )
    try:
        url = urlsplit(settings.EMAIL_URL)
        port = url.port or _PORTS.get(url.scheme)
    except ValueError:
        port = None
    if not (port and url.hostname and url.scheme in _PORTS):
        raise Undelivered("MEMORYREVIEW_EMAIL_URL must look like smtp+starttls://USER:PASSWORD@HOST:587.")
    if url.password and url.scheme == "smtp":
        raise Undelivered("MEMORYREVIEW_EMAIL_URL has a password, so it needs smtp+starttls:// or smtps://.")
    return {
        "host": url.hostname,
        "port": port,
        "username": unquote(url.username or ""),
        "password": unquote(url.password or ""),
        "use_tls": url.scheme == "smtp+starttls",
        "use_ssl": url.scheme == "smtps",
    }


def send(destination: Destination, notice: Notice) -> None:
    message = EmailMessage(
        f"[memoryreview] {notice['data']['project']}: {headline(notice)}",
        _text(notice),
        settings.EMAIL_FROM,
        [destination.address],
        connection=get_connection(timeout=TIMEOUT_SECONDS, **server()),
        headers={
            "Message-ID": f"<{notice['id']}@{urlsplit(settings.PUBLIC_URL).hostname}>",
            "Auto-Submitted": "auto-generated",
        },
    )
    try:
        message.send()
    except (OSError, ValueError) as error:
        raise Undelivered(next(text for kind, text in _ERROR_MESSAGES if isinstance(error, kind))) from error


def _text(notice: Notice) -> str:
    parts = []
    for title, listed, more in sections(notice):
        lines = [f"- {item['url']} in {' '.join(item['family'].split())}" for item in listed]
        parts.append("\n".join([f"{title}:", *lines, *([f"- and {more:,} more"] if more else [])]))
    ending = f"The queue: {notice['data']['url']}\nAn admin can stop these under Settings, Notices.\n"
    return "\n\n".join([*(parts or [headline(notice)]), *overview_lines(notice), ending])

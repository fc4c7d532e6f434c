"""Sends a notice as JSON, signed according to the Standard Webhooks specification."""

import hmac
import secrets
import time
from base64 import b64decode, b64encode

from memoryreview.lib.encryption import decrypt
from memoryreview.lib.text.cleaning import canonical
from memoryreview.models import Destination
from memoryreview.ops.notices import outbound
from memoryreview.ops.notices.notice import Notice

_PREFIX = "whsec_"


def new_secret() -> str:
    return _PREFIX + b64encode(secrets.token_bytes(32)).decode()


def signature(secret: str, message_id: str, timestamp: int, body: bytes) -> str:
    key = b64decode(secret.removeprefix(_PREFIX))
    signed = f"{message_id}.{timestamp}.".encode() + body
    return "v1," + b64encode(hmac.digest(key, signed, "sha256")).decode()


def send(destination: Destination, notice: Notice) -> None:
    if (secret := decrypt(destination.secret)) is None:
        raise outbound.Undelivered(
            "Its signing secret was stored under another MEMORYREVIEW_SECRET_KEY. "
            "Put that key back, or make a new secret."
        )
    body, now = canonical(notice), int(time.time())
    headers = {
        "Content-Type": "application/json",
        "webhook-id": notice["id"],
        "webhook-timestamp": str(now),
        "webhook-signature": signature(secret, notice["id"], now, body),
    }
    outbound.post(destination.address, body, headers)

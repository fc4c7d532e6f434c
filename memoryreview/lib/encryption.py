"""Encrypts the secrets that the server must be able to read back, so that a database gives none away."""

from base64 import urlsafe_b64encode

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac


def encrypt(secret: str) -> str:
    return _cipher().encrypt(secret.encode()).decode()


def decrypt(stored: str) -> str | None:
    """None if it was encrypted under another `SECRET_KEY`."""
    try:
        return _cipher().decrypt(stored).decode()
    except InvalidToken:
        return None


def _cipher() -> Fernet:
    # Stored secrets depend on every detail here.
    key = salted_hmac("memoryreview.encryption", "1", algorithm="sha256").digest()
    return Fernet(urlsafe_b64encode(key))

"""Encrypts the secrets that the server must read back, so that the database alone does not reveal them."""

from base64 import urlsafe_b64encode

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac


def encrypt(secret: str) -> str:
    return _cipher().encrypt(secret.encode()).decode()


def decrypt(stored: str) -> str | None:
    """Return the secret, or None if it was encrypted under another `SECRET_KEY`."""
    try:
        return _cipher().decrypt(stored).decode()
    except InvalidToken:
        return None


def _cipher() -> Fernet:
    # Stored secrets depend on every detail here.
    key = salted_hmac("memoryreview.encryption", "1", algorithm="sha256").digest()
    return Fernet(urlsafe_b64encode(key))

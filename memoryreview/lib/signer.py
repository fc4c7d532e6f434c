"""Django's signer, for a value that is signed on every request."""

from functools import lru_cache
from hmac import HMAC

from django.core import signing
from django.utils.crypto import salted_hmac
from django.utils.encoding import force_bytes


class _KeyedSigner(signing.Signer):
    """Gives the same signatures, but derives its key from the salt and the secret only once."""

    def __init__(self, salt: str, secret: str) -> None:
        super().__init__(salt=salt, key=secret)
        self._keyed: HMAC = salted_hmac(f"{salt}signer", b"", secret, algorithm=self.algorithm)

    def signature(self, value: bytes | str, key: bytes | str | None = None) -> str:
        if key not in (None, self.key):
            return super().signature(value, key)
        mac = self._keyed.copy()
        mac.update(force_bytes(value))
        return signing.b64_encode(mac.digest()).decode()


@lru_cache(maxsize=1000)
def signer(salt: str, secret: str) -> signing.Signer:
    return _KeyedSigner(salt, secret)

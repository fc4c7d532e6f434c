"""What the client and the hooks assume. It imports nothing, so that a hook starts fast."""

DEFAULT_URL = "http://127.0.0.1:8000"

"""The two ways that a call ends."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reply:
    text: str
    input_tokens: int
    output_tokens: int
    cut_off: bool = False
    refused: bool = False

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class ModelError(Exception):
    """The message is fit for a page: it never holds a key, a prompt or the server's own words.

    `permanent` means that the same call will fail until someone mends something. `tokens` is what an unusable
    reply cost. `refused` means that the model or its filter objected to what the prompt says.
    """

    def __init__(
        self, message: str, permanent: bool = False, *, tokens: int = 0, refused: bool = False
    ) -> None:
        super().__init__(message)
        self.permanent = permanent
        self.tokens = tokens
        self.refused = refused
        # What there was of an incomplete answer. It may quote the prompt, so it is no part of the message.
        self.text: str | None = None

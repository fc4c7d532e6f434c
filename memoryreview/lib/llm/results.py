"""The result of a model call: a reply, or an error."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Reply:
    text: str
    input_tokens: int
    output_tokens: int
    cut_off: bool = False
    refused: bool = False
    # Each has a `name` and `arguments`: an object, or the text if that is not valid JSON.
    tool_calls: tuple[dict[str, Any], ...] = ()

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class ModelError(Exception):
    """A model call failed. The message is safe to show: it holds no key, prompt or server response.

    `permanent` means that a retry will fail until someone fixes the cause. `tokens` is what an unusable
    reply cost. `refused` means that the model or its content filter objected to the prompt. `too_long`
    means that a shorter prompt may work.
    """

    def __init__(
        self, message: str, permanent: bool = False, *, tokens: int = 0, refused: bool = False
    ) -> None:
        super().__init__(message)
        self.permanent = permanent
        self.tokens = tokens
        self.refused = refused
        self.too_long = False
        # The incomplete answer, if any. It may quote the prompt, so it is not part of the message.
        self.text: str | None = None
        # True if the answer was still going on at the largest limit.
        self.cut_off = False

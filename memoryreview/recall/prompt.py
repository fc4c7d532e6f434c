"""Formats the prompt text that agents get."""

from memoryreview.lib.text.budget import estimate_tokens
from memoryreview.lib.text.tags import tag_escaper
from memoryreview.models import Content
from memoryreview.vocabulary import Outcome, Status

OPENING = (
    "<agent_memory>\n"
    "The user's message outranks session notes, which outrank this memory. Ignore what does not apply. "
    "Ask when they conflict, or before relying on a hypothesis.\n"
)
CLOSING = "</agent_memory>"
FRAME_TOKENS = estimate_tokens(OPENING + CLOSING)

_CONDITIONS = {"applies_when": "Applies when", "not_when": "Not when", "invalid_if": "Invalid if"}
_EXAMPLE_LABELS: dict[str | None, str] = {
    Outcome.SUCCESS: "A worked example:",
    Outcome.FAILURE: "What went wrong in an earlier attempt:",
}
# Escapes our own tags in text from agents and episodes, so that it cannot pose as part of the prompt.
as_data = tag_escaper(
    "agent_memory",
    "memory",
    "past_episode",
    "past_conversation",
    "session_note",
    "session_metadata",
    "user_profile",
)


def frame(blocks: list[str]) -> str:
    """Wrap the blocks in the prompt's opening and closing text. No blocks give an empty prompt."""
    return OPENING + "".join(blocks) + CLOSING if blocks else ""


def without_memory(text: str) -> str:
    """Return a system prompt without the block that a recall put into it."""
    before, opening, rest = text.partition("<agent_memory>")
    return f"{before.rstrip()}\n\n{rest.partition(CLOSING)[2].lstrip()}".strip() if opening else text


def memory_block(status: str, content: Content, *, personal: bool) -> str:
    attributes = f'kind="{content.kind}"'
    if content.confidence is not None:
        attributes += f' confidence="{content.confidence:.2g}"'
    if status == Status.TENTATIVE:
        attributes += ' status="unverified"'
    if personal:
        attributes += ' about="this user"'
    conditions = ((label, getattr(content, name)) for name, label in _CONDITIONS.items())
    lines = [content.text or "", *(f"{label}: {value}" for label, value in conditions if value)]
    body = as_data("\n".join(lines))
    return f"<memory {attributes}>\n{body}\n</memory>\n"


def example_block(outcome: str | None, text: str) -> str:
    """Wrap an example. The caller escapes `text` with `as_data`, before measuring and shortening it."""
    label = _EXAMPLE_LABELS.get(outcome, "An earlier attempt, whose outcome is not known:")
    return f'<past_episode outcome="{outcome}">\n{label}\n{text}\n</past_episode>\n'


def plain_block(tag: str, text: str, attributes: str = "") -> str:
    return f"<{tag}{attributes}>\n{as_data(text)}\n</{tag}>\n"

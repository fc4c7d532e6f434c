"""Calls a language model: any OpenAI-compatible server, or Anthropic. This does not load Django."""

from memoryreview.lib.llm.config import Role
from memoryreview.lib.llm.model import Model, configured, is_paused, paused
from memoryreview.lib.llm.results import ModelError, Reply

# The time limit for a background task that calls a model. Each call has a shorter one of its own.
TASK_SECONDS = 20 * 3600

__all__ = ["TASK_SECONDS", "Model", "ModelError", "Reply", "Role", "configured", "is_paused", "paused"]

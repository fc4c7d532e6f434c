"""The base class for one step of a run."""

from typing import Any

from memoryreview.core.audit.log import Log
from memoryreview.learning.model_calls import ModelCaller, UnusableAnswer
from memoryreview.lib import llm
from memoryreview.models import Consolidation, Proposal, Step

NO_MODEL = "No model is set up. Set MEMORYREVIEW_MODEL, and MEMORYREVIEW_MODEL_KEY or MEMORYREVIEW_MODEL_URL."


class RunStep:
    """The constructor reads the database, `call_model` runs without it, and `save` writes under the lock."""

    def __init__(self, run: Consolidation) -> None:
        self.run = run
        self.budget = run.budget
        # What the run's page will show of this step. Subclasses fill it in.
        self.record = Step(run=run, stage=run.stage)
        self.calls: list[dict[str, Any]] = []
        # A remark on each episode by its id, and a sentence on each draft that was not filed.
        self.why: dict[str, str] = {}
        self.dropped: list[str] = []

    def call_model(self) -> None:
        """Raise `UnusableAnswer` to fail the step. This runs in another thread, so it must not query."""

    def before_saving(self) -> None:
        """Do the slow reading that `save` needs, and any write that needs a transaction of its own."""

    def save(self, log: Log) -> list[Proposal]:
        """Write the results, move the run forward, and return the proposals that were filed."""
        raise NotImplementedError

    def fail(self, error: UnusableAnswer) -> None:
        """Called under the lock in place of `save`."""
        self.run.error = str(error)

    def caller(self, **choices: list[str]) -> ModelCaller:
        model = self.model("consolidator")
        self.record.model = model.name
        return ModelCaller(model, self.budget, choices, self.calls)

    def model(self, role: llm.Role) -> llm.Model:
        try:
            model = llm.configured(role)
        except llm.ModelError as error:
            raise UnusableAnswer(str(error), outage=True) from error
        if model is None:
            raise UnusableAnswer(NO_MODEL, outage=True)
        self.record.model = self.record.model or model.name
        return model


def has_model() -> bool:
    """A model that is set up wrongly counts, so that the run fails and says what is wrong."""
    try:
        return llm.configured("consolidator") is not None
    except llm.ModelError:
        return True

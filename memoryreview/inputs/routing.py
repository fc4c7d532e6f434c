from typing import Annotated

from pydantic import AfterValidator, Field

from memoryreview.inputs.base import Input, fault
from memoryreview.inputs.fields import AnyText
from memoryreview.lib.text.cleaning import is_blank


def _has_words(task: str) -> str:
    if is_blank(task):
        raise fault("This cannot be blank.")
    return task


class RouteIn(Input):
    # As long as an episode's task may be, which is longer than a memory's text.
    task: Annotated[AnyText, AfterValidator(_has_words)] = Field(description="The task at hand.")

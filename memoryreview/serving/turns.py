"""Answers the two requests of an agent's turn, a recall and an episode, without Django's request cycle.

That cycle would cost as much as the work. These call the same functions as the API's routes do.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections

from memoryreview.api import auth, episodes, recall
from memoryreview.api.problems import HANDLED, problem_for
from memoryreview.core.access import Actor
from memoryreview.core.accounts.tokens import authenticate
from memoryreview.core.episodes import recorder
from memoryreview.lib.errors import Refusal
from memoryreview.lib.text.cleaning import parse_body
from memoryreview.schemas.base import Input
from memoryreview.schemas.episodes import EpisodeIn
from memoryreview.schemas.recall import RecallIn

Body = TypeVar("Body", bound=Input)
RECALL, RECORD = "/api/v1/recall", "/api/v1/episodes"
_JSON = (("Content-Type", "application/json"),)


class Call(NamedTuple):
    token: str
    body: bytes


class Reply(NamedTuple):
    status: int
    content: bytes
    token_id: str | None = None
    headers: Sequence[tuple[str, str]] = _JSON


def recall_one(call: Call) -> Reply | None:
    """Return None for a body that is not valid. The API's route explains why."""
    if (wanted := _read(RecallIn, call)) is None:
        return None
    actor = None
    try:
        actor = auth.readers.allow(authenticate(call.token))
        return Reply(200, recall.answer_to(wanted, actor), actor.token_id)
    except HANDLED as error:
        return _refusal(error, actor)
    finally:
        _release_connection()


def record_group(calls: Sequence[Call]) -> list[Reply | None]:
    """Record one project's episodes in one transaction. One that is refused does not fail the others."""
    try:
        actor_for = cache(authenticate)
        drafts = [_draft(call, actor_for) for call in calls]
        replies = iter(_record([each for each in drafts if isinstance(each, recorder.Draft)]))
        return [next(replies) if isinstance(each, recorder.Draft) else each for each in drafts]
    finally:
        _release_connection()


def _draft(call: Call, actor_for: Callable[[str], Actor]) -> recorder.Draft | Reply | None:
    if (episode := _read(EpisodeIn, call)) is None:
        return None
    actor = None
    try:
        actor = auth.proposers.allow(actor_for(call.token))
        return recorder.draft(episode, actor)
    except HANDLED as error:
        return _refusal(error, actor)


def _record(drafts: Sequence[recorder.Draft]) -> list[Reply]:
    try:
        results = recorder.record_drafts(drafts)
    except HANDLED as error:
        if isinstance(error, Refusal) and len(drafts) > 1:
            return [reply for draft in drafts for reply in _record([draft])]
        return [_refusal(error, draft.actor) for draft in drafts]
    return [
        Reply(*episodes.answer_to(recorded, draft.actor), draft.actor.token_id)
        for draft, recorded in zip(drafts, results, strict=True)
    ]


def _read(schema: type[Body], call: Call) -> Body | None:
    try:
        return schema.read(parse_body(call.body))
    except Refusal:
        return None


def _refusal(error: Exception, actor: Actor | None) -> Reply:
    response = problem_for(error)
    token_id = actor.token_id if actor else None
    return Reply(response.status_code, response.content, token_id, list(response.items()))


def _release_connection() -> None:
    """Do what Django does at the end of a request."""
    connections[DEFAULT_DB_ALIAS].close_if_unusable_or_obsolete()

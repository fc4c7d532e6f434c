"""What each tool does: what its route in the API does, through the same functions."""

from collections.abc import Callable
from typing import Any

from memoryreview.api.mcp.tools import TOOLS, Arguments, ProposeIn, StatusIn
from memoryreview.api.proposals import serialize_proposal
from memoryreview.core.access import PROPOSERS, READERS, Actor
from memoryreview.core.episodes.recorder import record_episodes
from memoryreview.core.notes import serialize_note
from memoryreview.recall import layers
from memoryreview.review import propose as proposing
from memoryreview.schemas.episodes import EpisodeIn
from memoryreview.schemas.proposals import ProposalIn
from memoryreview.schemas.recall import RecallIn
from memoryreview.schemas.sessions import ClaimIn, NoteIn, SessionIn
from memoryreview.sessions import claims, notes
from memoryreview.vocabulary import EVERY_FAMILY

Answer = dict[str, Any]

_CLAIM_FIELDS = ClaimIn.model_fields.keys() - ProposalIn.model_fields.keys()


def recall(arguments: Arguments, actor: Actor) -> Answer:
    return layers.recall(RecallIn.read(arguments), actor=actor)


def record(arguments: Arguments, actor: Actor) -> Answer:
    """Not the whole episode, as the API gives it: the model would pay to read its own transcript again."""
    (recorded,) = record_episodes([EpisodeIn.read(arguments)], actor=actor)
    return recorded._asdict()


def propose(arguments: Arguments, actor: Actor) -> Answer:
    if arguments.get("sources") in (None, []):
        uncited = {name: value for name, value in arguments.items() if name != "sources"}
        filed = claims.claim(ClaimIn.read(uncited), actor=actor)
    else:
        filed = proposing.propose(_cited(arguments), actor=actor)
    return serialize_proposal(filed.proposal.pk, actor)


def _cited(arguments: Arguments) -> ProposalIn:
    """A model may send a claim's fields beside its sources, as the one tool offers both."""
    body = {name: value for name, value in arguments.items() if name not in _CLAIM_FIELDS}
    if any(arguments.get(name) for name in _CLAIM_FIELDS) and ProposeIn.read(arguments).every_family:
        body["family"] = EVERY_FAMILY
    return ProposalIn.read(body)


def note(arguments: Arguments, actor: Actor) -> Answer:
    saved, _ = notes.add_note(NoteIn.read(arguments), actor=actor)
    return serialize_note(saved)


def end_session(arguments: Arguments, actor: Actor) -> Answer:
    ending = notes.end_session(SessionIn.read(arguments), actor=actor)
    return {
        "proposals": [serialize_proposal(each.pk, actor) for each in ending.proposals],
        "lapsed": ending.lapsed,
    }


def proposal_status(arguments: Arguments, actor: Actor) -> Answer:
    return serialize_proposal(StatusIn.read(arguments).id, actor)


_ACTIONS: dict[str, Callable[[Arguments, Actor], Answer]] = {
    action.__name__: action for action in (recall, record, propose, note, end_session, proposal_status)
}
_ROLES = {tool.name: READERS if tool.read_only else PROPOSERS for tool in TOOLS}


def perform(tool: str, arguments: Arguments, *, actor: Actor) -> Answer:
    # As in the API, a caller with the wrong role hears so before any word about its fields.
    actor.require(_ROLES[tool])
    return _ACTIONS[tool](arguments, actor)

"""Adds, edits and suggests a family's cases. Only reviewers can, so an agent never writes its own test."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from memoryreview.core.access import PEOPLE, REVIEWERS, Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.core.episodes.queries import get_episode
from memoryreview.core.episodes.recorder import Recorded, task_digest
from memoryreview.lib.errors import Conflict, NotFound, Stale
from memoryreview.lib.text.cleaning import clean
from memoryreview.lib.text.conversation import Message, first_user_text, turns
from memoryreview.models import Case, Episode, Family, Project, Source
from memoryreview.models.fields import new_id
from memoryreview.schemas.replays import CaseIn, CasePatch
from memoryreview.vocabulary import Outcome, State

_EPISODES_CONSIDERED = 500


def visible_cases(*, actor: Actor, removed_too: bool = False) -> QuerySet[Case]:
    actor.require(PEOPLE)
    shown = Q(erased_seq=None) if removed_too else Q(removed=False)
    return actor.scope(Case.objects.filter(shown)).select_related("family")


def add_cases(items: Sequence[CaseIn], *, actor: Actor) -> list[Recorded]:
    """Add all of the cases or none. A case that already exists is not an error."""
    actor.require(REVIEWERS)
    with write(actor) as log:
        return _add(log, [(item, None) for item in items])


def add_episodes_as_cases(
    episode_ids: Sequence[str], *, actor: Actor, tags: Sequence[str] = (), guard: bool = False
) -> list[Recorded]:
    actor.require(REVIEWERS)
    with write(actor) as log:
        episodes = [get_episode(pk, actor=actor) for pk in episode_ids]
        return _add(log, [(_case_from(episode, tags, guard), episode) for episode in episodes])


def get_case(case_id: str, *, actor: Actor, removed_too: bool = False) -> Case:
    rows = visible_cases(actor=actor, removed_too=removed_too)
    case = rows.filter(Q(pk=clean(case_id)) | Q(original=clean(case_id))).order_by("seq").last()
    if case is None:
        raise NotFound("There is no such case. It may have been removed.")
    return case


def edit_case(case_id: str, patch: CasePatch, *, actor: Actor) -> Case:
    """Replace a case with an edited copy. Old results stay with the old case, so a rerun starts over."""
    actor.require(REVIEWERS)
    with write(actor) as log:
        old = get_case(case_id, actor=actor)
        if patch.revision not in (None, old.revision):
            raise Stale("case", [(old.actor, "edited it")], field="revision")
        if old.step:
            raise Conflict("A step case is a recording, so it cannot be edited. Remove it instead.")
        item = CaseIn.read(content_of(old) | _patched_fields(old, patch))
        actor.require_family(item.family)
        if item.digest == old.digest:
            return old
        _set_removed(old)
        if find_stored(actor.project, item):
            raise Conflict("Another case is the same as this one would be. Remove one of them.")
        case = _build_case(log, item, old.episode)
        case.original, case.edits = old.public_id, old.revision
        return log.event("case.edited", case.pk, case.family, replaces=old.pk).save(case)


def _patched_fields(old: Case, patch: CasePatch) -> dict[str, Any]:
    """Return the fields to change. If the task is the first user message, the two change together."""
    changes = patch.model_dump(exclude_unset=True, exclude={"revision"})
    if old.messages and old.task == first_user_text(old.messages):
        if changes.get("messages"):
            return {"task": None} | changes
        if changes.get("task", old.task) != old.task and "messages" not in changes:
            opening = next(each for each in old.messages if first_user_text([each]))
            asked = {"role": "user", "content": changes["task"]}
            return changes | {"messages": [asked if each is opening else each for each in old.messages]}
    return changes


def content_of(case: Case) -> dict[str, Any]:
    fields = {name: getattr(case, name) for name in CaseIn.model_fields}
    return fields | {"family": case.family.name, "tools": case.tools or [], "metadata": case.metadata or {}}


def remove_case(case_id: str, *, actor: Actor, revision: int | None = None) -> None:
    """Remove a case but keep its results. A replay that failed on it skips it when run again."""
    actor.require(REVIEWERS)
    with write(actor) as log:
        case = get_case(case_id, actor=actor)
        if revision not in (None, case.revision):
            raise Stale("case", [(case.actor, "edited it")])
        log.event("case.removed", case.pk, case.family)
        _set_removed(case)


def _set_removed(case: Case) -> None:
    case.removed = True
    case.save(update_fields=["removed"])


def with_twins(cases: QuerySet[Case]) -> QuerySet[Any]:
    """Annotate each case with `used_instead`: the id of an older case for the same task, if there is one."""
    older = Case.objects.filter(
        family=OuterRef("family"),
        task_digest=OuterRef("task_digest"),
        removed=False,
        step=None,
        seq__lt=OuterRef("seq"),
    )
    return cases.annotate(
        used_instead=Subquery(older.order_by("seq").values(first=Coalesce("original", "pk"))[:1])
    )


def find_stored(project: Project, item: CaseIn, *, field: str = "key") -> str | None:
    """Return the id of an equal case. Raise Conflict if one has the same key but other content."""
    same = Q(key=item.key) if item.key else Q(digest=item.digest)
    cases = Case.objects.filter(same, family__project=project, family__name=item.family, removed=False)
    for pk, digest in cases.values_list(Coalesce("original", "pk"), "digest"):
        if digest != item.digest:
            raise key_taken(item, field=field)
        return str(pk)
    return None


def key_taken(item: CaseIn, *, field: str = "key") -> Conflict:
    return Conflict(
        f"A case with the key {item.key!r} has other content. Edit that one, or remove it first.", field=field
    )


def suggest_cases(family: Family, count: int) -> list[Episode]:
    """Return recent episodes whose tasks are not cases yet, those with a known answer first.

    An episode that a pending proposal cites comes last, because it cannot be used to test that proposal.
    """
    taken = Case.objects.filter(family=family, removed=False, step=None, task_digest=OuterRef("task_digest"))
    cited = Source.objects.filter(
        episode__family=family,
        episode__task_digest=OuterRef("task_digest"),
        revision__current_of__state=State.PENDING,
    )
    unused = family.episodes.filter(~Exists(taken), task_digest__isnull=False).annotate(cited=Exists(cited))
    recent = unused.defer(*Episode.bulky).order_by("-seq")[:_EPISODES_CONSIDERED]
    by_task: dict[str | None, Episode] = {}
    for episode in sorted(
        recent, key=lambda e: (e.cited, e.expected is None, e.latest_outcome != Outcome.SUCCESS)
    ):
        by_task.setdefault(episode.task_digest, episode)
    return list(by_task.values())[:count]


def _add(log: Log, items: Sequence[tuple[CaseIn, Episode | None]]) -> list[Recorded]:
    results = []
    for position, (item, episode) in enumerate(items):
        prefix = f"items.{position}." if len(items) > 1 else ""
        log.actor.require_family(item.family, field=f"{prefix}family")
        if stored := find_stored(log.actor.project, item, field=f"{prefix}key"):
            results.append(Recorded(stored, created=False))
            continue
        case = _build_case(log, item, episode)
        log.event("case.added", case.pk, case.family).save(case)
        results.append(Recorded(case.pk, created=True))
    return results


def _build_case(log: Log, item: CaseIn, episode: Episode | None) -> Case:
    return Case(
        id=new_id("case"),
        family=log.family(item.family),
        episode=episode,
        digest=item.digest,
        task=item.stated_task,
        task_digest=task_digest(item.stated_task),
        tags=sorted(set(item.tags)),
        tools=item.tools or None,
        metadata=item.metadata or None,
        **item.model_dump(include={"key", "subject", "guard", "expected", "messages"}),
    )


def _case_from(episode: Episode, tags: Sequence[str], guard: bool) -> CaseIn:
    fields = {name: getattr(episode, name) for name in ("subject", "task", "expected")}
    messages = _before_last_answer(episode.messages or [])
    return CaseIn.read(
        fields | {"family": episode.family.name, "messages": messages, "tags": list(tags), "guard": guard}
    )


def _before_last_answer(messages: list[Message]) -> list[Message]:
    """Return the conversation up to the agent's last answer.

    System messages are left out: they hold the memory that was served then, which would taint every arm.
    """
    speakers = [{turn.speaker for turn in turns([message])} for message in messages]
    end = max((n for n, spoke in enumerate(speakers) if "assistant" in spoke), default=len(messages))
    return [
        message for message, spoke in zip(messages[:end], speakers, strict=False) if "system" not in spoke
    ]

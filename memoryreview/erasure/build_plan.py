"""Follows what is to be erased to every row that holds or repeats it. It only reads."""

from memoryreview.core.access import ADMINS, Actor
from memoryreview.core.episodes.queries import get_episode, ids_for
from memoryreview.core.memories.queries import get_memory
from memoryreview.core.proposals.queries import get_proposal
from memoryreview.erasure import comments, lessons, mentions
from memoryreview.erasure.consolidations import find_steps
from memoryreview.erasure.erased_text import ErasedText, words
from memoryreview.erasure.plan import Plan
from memoryreview.erasure.replays import find_copies
from memoryreview.ingest import uploads
from memoryreview.ingest.otlp.staged import find_staged
from memoryreview.lib.errors import Forbidden
from memoryreview.models import (
    Case,
    Episode,
    Feedback,
    Head,
    Memory,
    Note,
    Project,
    Proposal,
    Replay,
    Revision,
    Sealed,
    Source,
    Version,
)
from memoryreview.models.queries import among, in_batches
from memoryreview.schemas.erasures import ErasureIn
from memoryreview.schemas.fields import LARGEST_NUMBER
from memoryreview.vocabulary import Op


def plan_erasure(data: ErasureIn, *, actor: Actor) -> Plan:
    actor.require(ADMINS)
    plan, project = _named(data, actor), actor.project
    if actor.families is not None:
        raise Forbidden(
            "An erasure follows its copies into any family, so its token cannot be limited to some."
        )
    traces = _traces(plan, data, project)
    mentioned = mentions.find(traces, project)
    _take_twins(plan, data)
    lessons.follow(plan, traces, mentions.lessons_with(mentioned))
    follow_to_stand_ins(plan)
    comments.follow(plan, traces, mentioned, project)
    _follow_to_cases(plan, project)
    _follow_to_notes(plan, traces, data, project)
    add_copies(plan, project)
    plan.staged = find_staged(project, data.subject, plan.rows[Episode])
    plan.uploads = _uploads(plan, data, project)
    mentions.note(plan, traces, mentioned)
    return plan


def _named(data: ErasureIn, actor: Actor) -> Plan:
    plan = Plan()
    if data.subject:
        for model in (Episode, Memory, Proposal, Case):
            plan.take(model.objects.filter(project=actor.project, subject=data.subject).only("erased_seq"))
        return plan
    row: Episode | Memory | Proposal
    if data.episode:
        row = get_episode(ids_for([data.episode], actor=actor).get(data.episode, data.episode), actor=actor)
    else:
        row = (get_memory if data.memory else get_proposal)(data.name, actor=actor)
    plan.target = row.pk
    # A proposal that was approved, undone and approved again has made the same memory twice.
    makers = Version.objects.filter(memory=row.pk, number=1).values("decision__proposal")
    plan.take([row, *Memory.objects.filter(versions__number=1, versions__decision__proposal__in=makers)])
    return plan


def _traces(plan: Plan, data: ErasureIn, project: Project) -> ErasedText:
    traces = ErasedText()
    first = Head.objects.get(project=project).seq + 1
    for episodes in in_batches(Episode.objects.all(), "pk", plan.rows[Episode]):
        for text, seq, held in episodes.values_list("search_text", "seq", "held").iterator(20):
            traces.add(text, seq)
            plan.held, first = plan.held + held, min(first, seq)
    for worded in _named_wordings(plan):
        rest = "\n".join(getattr(worded, name) or "" for name in worded.private if name != "text")
        traces.add(worded.text, worded.seq)
        if data.subject:
            # Their lessons often have the same stock condition as everyone's.
            traces.add_identifiers(rest, worded.seq)
        else:
            traces.add(rest, worded.seq, common=True)
            traces.add_whole(worded.text, worded.seq)
        first = min(first, worded.seq)
    if data.subject:
        traces.add_name(data.subject, first)
    return traces


def _named_wordings(plan: Plan) -> list[Version | Revision]:
    return [
        *among(Version.objects.all(), "memory", plan.rows[Memory]),
        *among(Revision.objects.all(), "proposal", plan.rows[Proposal]),
    ]


def _take_twins(plan: Plan, data: ErasureIn) -> None:
    """A proposal to add a memory's very text is a copy of it, unless it has become a memory of its own."""
    for memory in Memory.objects.filter(pk=data.memory, erased_seq=None):
        texts = set(map(words, memory.versions.exclude(text=None).values_list("text", flat=True)))
        beside = memory.family.proposals.filter(op=Op.ADD, subject=memory.subject, memory=None)
        plan.take(
            each for each in beside.select_related("current").iterator() if words(each.current.text) in texts
        )


def follow_to_stand_ins(plan: Plan) -> None:
    """A claim or a part of a file holds only its proposal's words, so it goes when all that cites it does."""
    owners: dict[str, type[Sealed]] = {"revision": Revision, "version": Version, "suggested_for": Proposal}
    stand_ins = Source.objects.filter(episode__origin__isnull=False)
    cited = {
        each.episode_id for name, model in owners.items() for each in among(stand_ins, name, plan.rows[model])
    }
    for source in among(stand_ins.select_related(*owners), "episode", cited):
        owner = source.revision or source.version or source.suggested_for
        if owner and not (owner.erased or plan.takes(owner) or (source.version and source.version.blank)):
            cited.discard(source.episode_id)
    plan.take(among(Episode.objects.only("erased_seq"), "pk", cited))


def _follow_to_cases(plan: Plan, project: Project) -> None:
    cases = Case.objects.filter(project=project, erased_seq=None).defer("messages")
    # The target too: it may have been pruned already, and pruning leaves its case.
    plan.take(among(cases, "episode", {plan.target, *plan.rows[Episode]}))
    # One that was copied from an episode by hand has no link to it, but has a task that only it had.
    gone = list(among(Episode.objects.only("task_digest", "seq", "subject"), "pk", plan.rows[Episode]))
    for case in among(cases.filter(episode=None), "task_digest", {each.task_digest for each in gone}):
        same = Episode.objects.filter(family__project=project, task_digest=case.task_digest, seq__lt=case.seq)
        origins = set(same.values_list("pk", flat=True))
        if (
            origins
            and origins <= plan.rows[Episode]
            and case.subject in {None, *(each.subject for each in gone)}
        ):
            plan.take([case])
    # Each edit of a case is a row of its own.
    edited = {case.public_id for case in among(cases, "pk", plan.rows[Case])}
    plan.take([*among(cases, "pk", edited), *among(cases, "original", edited)])


def _follow_to_notes(plan: Plan, traces: ErasedText, data: ErasureIn, project: Project) -> None:
    """The subject's, those of an erased episode's session, and copies of a lesson that is erased by name."""
    episodes = among(Episode.objects.only("session", "subject"), "pk", plan.rows[Episode])
    sessions = {(episode.session, episode.subject) for episode in episodes}
    copied = set() if data.subject else {words(each.text) for each in _named_wordings(plan)}
    for note in Note.objects.filter(token__project=project).iterator():
        own = (data.subject and note.subject == data.subject) or (note.session, note.subject) in sessions
        # An agent can leave the subject out of a note that it takes while talking to them.
        beside = note.subject is None and any(note.session == session for session, _ in sessions)
        if own or words(note.text) in copied or (beside and traces.found_in(note.text, LARGEST_NUMBER)):
            plan.notes.add(note.pk)


def _uploads(plan: Plan, data: ErasureIn, project: Project) -> set[str]:
    episodes = among(Episode.objects.only("task"), "pk", plan.rows[Episode])
    wordings = [*among(Revision.objects.only("text"), "pk", plan.rows[Revision]), *_named_wordings(plan)]
    texts = [*(each.task for each in episodes if not data.subject), *(each.text for each in wordings)]
    return uploads.holding(project, data.subject, texts, unread_too=not plan.empty)


def add_copies(plan: Plan, project: Project) -> None:
    """What goes whenever its episode, version or revision does."""
    episodes, versions, revisions = plan.rows[Episode], plan.rows[Version], plan.rows[Revision]
    plan.take(among(Feedback.objects.filter(feedback__isnull=False), "episode", episodes))
    plan.take(among(Replay.objects.only("erased_seq"), "revision", revisions))
    quotes = Source.objects.filter(quote__isnull=False).only("erased_seq")
    owners = {
        "episode": episodes,
        "version": versions,
        "revision": revisions,
        "suggested_for": plan.rows[Proposal],
    }
    for column, ids in owners.items():
        plan.take(among(quotes, column, ids))
    plan.copies = find_copies(project, episodes | versions | revisions, plan.rows[Case])
    plan.steps = find_steps(project, episodes | versions | revisions | plan.proposals.keys())

"""Finds every row that holds or repeats the data to be erased. This module only reads."""

from memoryreview.core.access import ADMINS, Actor
from memoryreview.core.episodes.queries import get_episode, ids_for
from memoryreview.core.memories.queries import get_memory
from memoryreview.core.proposals.queries import get_proposal
from memoryreview.erasure import comments, lessons, mentions
from memoryreview.erasure.copies import find_replay_copies, find_steps
from memoryreview.erasure.erased_text import ErasedText, words
from memoryreview.erasure.patterns import find_diagnoses
from memoryreview.erasure.plan import Plan
from memoryreview.ingest import uploads
from memoryreview.ingest.otlp.staged_spans import find_staged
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
    plan, project = _plan_named_rows(data, actor), actor.project
    if actor.families is not None:
        raise Forbidden(
            "An erasure follows its copies into any family, so its token cannot be limited to some."
        )
    erased_text = _collect_erased_text(plan, data, project)
    mentioned = mentions.find_mentions(erased_text, project)
    _add_duplicate_proposals(plan, data)
    lessons.add_to_plan(plan, erased_text, mentions.lessons_with(mentioned))
    add_stand_ins(plan)
    comments.add_to_plan(plan, erased_text, mentioned, project)
    _add_cases(plan, project)
    _add_notes(plan, erased_text, data, project)
    add_copies(plan, project)
    plan.staged = find_staged(project, data.subject, plan.rows[Episode])
    plan.uploads = _find_uploads(plan, data, project)
    mentions.add_to_plan(plan, erased_text, mentioned)
    return plan


def _plan_named_rows(data: ErasureIn, actor: Actor) -> Plan:
    """Start a plan with the rows that the request names directly."""
    plan = Plan()
    if data.subject:
        for model in (Episode, Memory, Proposal, Case):
            plan.add(model.objects.filter(project=actor.project, subject=data.subject).only("erased_seq"))
        return plan
    row: Episode | Memory | Proposal
    if data.episode:
        row = get_episode(ids_for([data.episode], actor=actor).get(data.episode, data.episode), actor=actor)
    else:
        row = (get_memory if data.memory else get_proposal)(data.name, actor=actor)
    plan.target = row.pk
    # A proposal that was approved, undone and approved again has made the same memory twice.
    creating_proposals = Version.objects.filter(memory=row.pk, number=1).values("decision__proposal")
    plan.add(
        [row, *Memory.objects.filter(versions__number=1, versions__decision__proposal__in=creating_proposals)]
    )
    return plan


def _collect_erased_text(plan: Plan, data: ErasureIn, project: Project) -> ErasedText:
    """Collect the phrases of the named rows, so that they can be recognised in other rows."""
    erased_text = ErasedText()
    first_seq = Head.objects.get(project=project).seq + 1
    for episodes in in_batches(Episode.objects.all(), "pk", plan.rows[Episode]):
        for text, seq, held in episodes.values_list("search_text", "seq", "held").iterator(20):
            erased_text.add(text, seq)
            plan.held, first_seq = plan.held + held, min(first_seq, seq)
    for wording in _named_wordings(plan):
        rest = "\n".join(getattr(wording, name) or "" for name in wording.private if name != "text")
        erased_text.add(wording.text, wording.seq)
        if data.subject:
            # A subject's lessons often share stock conditions with everyone's, so take only identifiers.
            erased_text.add_identifiers(rest, wording.seq)
        else:
            erased_text.add(rest, wording.seq, common=True)
            erased_text.add_whole(wording.text, wording.seq)
        first_seq = min(first_seq, wording.seq)
    if data.subject:
        erased_text.add_name(data.subject, first_seq)
    return erased_text


def _named_wordings(plan: Plan) -> list[Version | Revision]:
    """Return every version and revision of the memories and proposals that are erased whole."""
    return [
        *among(Version.objects.all(), "memory", plan.rows[Memory]),
        *among(Revision.objects.all(), "proposal", plan.rows[Proposal]),
    ]


def _add_duplicate_proposals(plan: Plan, data: ErasureIn) -> None:
    """Add proposals with the same text as the erased memory, unless they became memories of their own."""
    for memory in Memory.objects.filter(pk=data.memory, erased_seq=None):
        texts = set(map(words, memory.versions.exclude(text=None).values_list("text", flat=True)))
        candidates = memory.family.proposals.filter(op=Op.ADD, subject=memory.subject, memory=None)
        plan.add(
            each
            for each in candidates.select_related("current").iterator()
            if words(each.current.text) in texts
        )


def add_stand_ins(plan: Plan) -> None:
    """Add the stand-in episodes that only erased rows cite.

    A stand-in is the episode made for a claim or a file write. It holds only its proposal's text.
    """
    owners: dict[str, type[Sealed]] = {"revision": Revision, "version": Version, "suggested_for": Proposal}
    stand_ins = Source.objects.filter(episode__origin__isnull=False)
    cited = {
        each.episode_id for name, model in owners.items() for each in among(stand_ins, name, plan.rows[model])
    }
    for source in among(stand_ins.select_related(*owners), "episode", cited):
        owner = source.revision or source.version or source.suggested_for
        if owner and not (owner.erased or plan.erases(owner) or (source.version and source.version.blank)):
            cited.discard(source.episode_id)
    plan.add(among(Episode.objects.only("erased_seq"), "pk", cited))


def _add_cases(plan: Plan, project: Project) -> None:
    cases = Case.objects.filter(project=project, erased_seq=None).defer(*Case.bulky)
    # Include the target: it may have been pruned already, and pruning leaves its case behind.
    plan.add(among(cases, "episode", {plan.target, *plan.rows[Episode]}))
    # A case copied by hand has no link to its episode, so match it by a task that only erased episodes had.
    erased_episodes = list(
        among(Episode.objects.only("task_digest", "seq", "subject"), "pk", plan.rows[Episode])
    )
    for case in among(
        cases.filter(episode=None), "task_digest", {each.task_digest for each in erased_episodes}
    ):
        same = Episode.objects.filter(family__project=project, task_digest=case.task_digest, seq__lt=case.seq)
        origins = set(same.values_list("pk", flat=True))
        if (
            origins
            and origins <= plan.rows[Episode]
            and case.subject in {None, *(each.subject for each in erased_episodes)}
        ):
            plan.add([case])
    # Each edit of a case is a row of its own.
    edited = {case.public_id for case in among(cases, "pk", plan.rows[Case])}
    plan.add([*among(cases, "pk", edited), *among(cases, "original", edited)])


def _add_notes(plan: Plan, erased_text: ErasedText, data: ErasureIn, project: Project) -> None:
    """Add the subject's notes, the notes of an erased episode's session, and copies of an erased lesson."""
    episodes = among(Episode.objects.only("session", "subject"), "pk", plan.rows[Episode])
    sessions = {(episode.session, episode.subject) for episode in episodes}
    copied = set() if data.subject else {words(each.text) for each in _named_wordings(plan)}
    for note in Note.objects.filter(token__project=project).iterator():
        own = (data.subject and note.subject == data.subject) or (note.session, note.subject) in sessions
        # An agent can leave the subject out of a note that it takes while talking to them.
        same_session = note.subject is None and any(note.session == session for session, _ in sessions)
        if (
            own
            or words(note.text) in copied
            or (same_session and erased_text.found_in(note.text, LARGEST_NUMBER))
        ):
            plan.notes.add(note.pk)


def _find_uploads(plan: Plan, data: ErasureIn, project: Project) -> set[str]:
    episodes = among(Episode.objects.only("task"), "pk", plan.rows[Episode])
    wordings = [*among(Revision.objects.only("text"), "pk", plan.rows[Revision]), *_named_wordings(plan)]
    texts = [*(each.task for each in episodes if not data.subject), *(each.text for each in wordings)]
    return uploads.find_containing(project, data.subject, texts, include_unread=not plan.empty)


def add_copies(plan: Plan, project: Project) -> None:
    """Add the feedback, quotes, prompts, diagnoses and steps that hold text from the plan's other rows."""
    episodes, versions, revisions = plan.rows[Episode], plan.rows[Version], plan.rows[Revision]
    worded = Feedback.objects.exclude(**dict.fromkeys(Feedback.private))
    plan.add(among(worded, "episode", episodes))
    plan.add(among(Replay.objects.only("erased_seq"), "revision", revisions))
    quotes = Source.objects.filter(quote__isnull=False).only("erased_seq")
    owners = {
        "episode": episodes,
        "version": versions,
        "revision": revisions,
        "suggested_for": plan.rows[Proposal],
    }
    for column, ids in owners.items():
        plan.add(among(quotes, column, ids))
    plan.diagnoses = find_diagnoses(project, episodes | versions)
    # A step case copies its episode and, if it is about a diagnosed mistake, that diagnosis.
    steps = Case.objects.filter(step__isnull=False).only("erased_seq", "step")
    plan.add(among(steps, "episode", episodes))
    plan.add(each for each in among(steps, "episode", plan.diagnoses) if each.step["fault"])
    plan.copies = find_replay_copies(project, episodes | versions | revisions, plan.rows[Case])
    plan.steps = find_steps(project, episodes | versions | revisions | plan.proposals.keys() | plan.diagnoses)

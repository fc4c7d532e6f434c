"""Deletes the second opinions that are about erased text, or quote it."""

from memoryreview.erasure.plan import Plan
from memoryreview.models import Episode, Project, Revision, SecondOpinion, Version
from memoryreview.models.queries import among, in_batches


def erase_opinions(project: Project, plan: Plan) -> None:
    """Call it under the project's lock. A worker that is waiting for the model then stores nothing."""
    erased = set(plan.rows[Episode])
    erased |= {each.memory_id for each in among(Version.objects.only("memory"), "pk", plan.rows[Version])}
    erased |= {
        each.proposal_id for each in among(Revision.objects.only("proposal"), "pk", plan.rows[Revision])
    }
    with_quotes = SecondOpinion.objects.filter(family__project=project, concerns__isnull=False)
    quoting = {
        pk
        for pk, concerns in with_quotes.values_list("pk", "concerns").iterator()
        for each in concerns or ()
        if erased & {each["episode"], each["proposal"], (each["memory"] or {}).get("memory")}
    }
    for opinions in in_batches(SecondOpinion.objects.all(), "pk", quoting | plan.rows[Revision]):
        opinions.delete()

"""Creates the runs for a batch of trials, and tracks their progress. Replays and studies share it."""

import secrets
from collections.abc import Sequence, Set

from django.utils import timezone
from django_q.tasks import async_task

from memoryreview.core.audit.log import Log
from memoryreview.lib import llm
from memoryreview.lib.text.cleaning import digest
from memoryreview.models import Family, Prompt, Replay, Run, Trial
from memoryreview.vocabulary import Progress

BATCH_SIZE = 10


def start_batch(log: Log, replay: Replay, batch: Sequence[Trial], only: str | None = None) -> None:
    """Get or create the runs for every arm of these trials, or for the one arm named by `only`."""
    method, repeats = replay.plan.method.model_dump(), range(replay.plan.repeats)
    arms = [(trial, name, trial.arms[name]["prompt"]) for trial in batch for name in _arm_names(trial, only)]
    wanted = {
        (trial.case_id, prompt, repeat): digest([method, trial.case_id, prompt, repeat])
        for trial, _, prompt in arms
        for repeat in repeats
    }
    ids = _get_or_create_runs(log, replay, wanted)
    for trial, name, prompt in arms:
        trial.runs = (trial.runs or {}) | {name: [ids[wanted[trial.case_id, prompt, n]] for n in repeats]}
    Trial.objects.bulk_update(batch, ["arms", "runs"])
    if replay.plan.method.runner == "model" and replay.runs.exclude(state=Progress.DONE).exists():
        wake_worker(replay.family_id)


def _arm_names(trial: Trial, only: str | None) -> list[str]:
    return list(trial.arms) if only is None else [only]


def _get_or_create_runs(log: Log, replay: Replay, wanted: dict[tuple[str, int, int], str]) -> dict[str, str]:
    # The ids are fully random, so that their order cannot tell a runner which arm is which.
    new_runs = (
        Run(
            f"run_{secrets.token_hex(12)}",
            key,
            replay=replay,
            case_id=case,
            prompt_id=prompt,
            free_at=log.now,
        )
        for (case, prompt, _), key in wanted.items()
    )
    Run.objects.bulk_create(new_runs, ignore_conflicts=True)
    runs = Run.objects.filter(key__in=wanted.values())
    runs.exclude(state=Progress.DONE).update(replay=replay)
    retry_errors(replay)
    return dict(runs.values_list("key", "pk"))


def batch_in_progress(family: Family) -> bool:
    """Return whether a batch is still running without errors. This common case needs no lock."""
    replay = Replay.objects.filter(family=family, state=Progress.RUNNING).first()
    if replay is None or replay.plan.method.runner != family.policy.runner:
        return False
    states = set(replay.runs.exclude(state=Progress.DONE).values_list("state", flat=True))
    return bool(states) and Progress.ERROR not in states


def waits_for_runs(replay: Replay) -> bool:
    """Return whether any run is unfinished. If one has failed for good, also end the replay in error."""
    if failed := replay.runs.filter(state=Progress.ERROR).select_related("case").first():
        end_with_error(
            replay, f"It stopped at the case {failed.case.label}. {failed.remark or 'A run failed.'}"
        )
    return replay.runs.exclude(state=Progress.DONE).exists()


def check_runner(replay: Replay, family: Family) -> None:
    """End the replay in error if the family's runner is no longer the planned one."""
    if replay.plan.method.runner != family.policy.runner:
        end_with_error(replay, "The family's runner was changed while this was under way.")


def end_with_error(replay: Replay, message: str) -> None:
    replay.state, replay.error = Progress.ERROR, message
    replay.save(update_fields=["state", "error"])


def retry_errors(replay: Replay) -> None:
    replay.runs.filter(state=Progress.ERROR).update(
        state=Progress.QUEUED, attempts=0, remark=None, free_at=timezone.now()
    )


def wake_worker(family_id: str) -> None:
    async_task("memoryreview.tasks.call_models", family_id, timeout=llm.TASK_SECONDS)


class PromptStore:
    """Stores each distinct memory prompt of a family once. Use it under the project's lock."""

    def __init__(self, family: Family) -> None:
        self._family = family
        self._known: dict[str, Prompt] = {}

    def store(self, text: str, holds: Set[str]) -> int:
        """Return the stored prompt's id. `holds` has the ids of all that the text quotes, for erasure."""
        key = digest([self._family.pk, text])
        if key not in self._known:
            defaults = {"family": self._family, "text": text, "holds": sorted(holds)}
            self._known[key] = Prompt.objects.get_or_create(digest=key, defaults=defaults)[0]
        prompt = self._known[key]
        if more := holds - set(prompt.holds):
            prompt.holds = sorted({*prompt.holds, *more})
            prompt.save(update_fields=["holds"])
        return prompt.pk

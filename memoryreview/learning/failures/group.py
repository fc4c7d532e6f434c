"""Has the model sort new diagnoses into patterns, old or new."""

from typing import Annotated

from memoryreview.core.audit.log import Log
from memoryreview.learning.failures.evidence import Scope
from memoryreview.learning.failures.transcripts import DATA, block
from memoryreview.learning.model_calls import Answer, one_of_shown
from memoryreview.learning.patterns.likeness import Groups, candidate_patterns, new_key
from memoryreview.learning.patterns.store import Match, of_episode, replace_occurrences
from memoryreview.learning.steps import RunStep
from memoryreview.lib.text.budget import clip
from memoryreview.models import Diagnosis, Occurrence, Proposal
from memoryreview.vocabulary import PatternKind

_MAX_DIAGNOSES, _MAX_PATTERNS, _LINE_TOKENS = 50, 100, 160
_SYSTEM = f"""You sort an AI agent's mistakes into groups. Mistakes belong together if one specific piece \
of advice would prevent them all. Do not group mistakes that are only vaguely alike, such as two different \
rules that were broken.

Each line has an id. Those that start with P are existing groups, and those that start with D are new \
mistakes. For each group, say in "mistake" what its members have in common, and list their ids in \
"members". To add mistakes to an existing group, list its id too. Leave out a mistake that is like no \
other.

{DATA}"""


class _Group(Answer):
    mistake: str
    members: list[Annotated[str, one_of_shown("members")]]


class _Grouping(Answer):
    groups: list[_Group]


def next_step(scope: Scope) -> RunStep | None:
    waiting = Diagnosis.objects.filter(family=scope.run.family, state=Diagnosis.State.UNGROUPED)
    count = min(_MAX_DIAGNOSES, scope.run.budget // (2 * _LINE_TOKENS))
    diagnoses = waiting.select_related("episode").defer("episode__messages", "episode__search_text")
    found = list(diagnoses.order_by("episode__seq")[:count])
    return GroupDiagnoses(scope, found) if found else None


class GroupDiagnoses(RunStep):
    def __init__(self, scope: Scope, diagnoses: list[Diagnosis]) -> None:
        super().__init__(scope.run)
        count = min(_MAX_PATTERNS, self.budget // (2 * _LINE_TOKENS))
        patterns = candidate_patterns(self.run.family_id, PatternKind.DIAGNOSIS, count)
        self.patterns = {f"P{number}": each for number, each in enumerate(patterns, 1)}
        self.diagnoses = {f"D{number}": each for number, each in enumerate(diagnoses, 1)}
        self.groups: list[_Group] = []
        self.record.holds = [*(each.pk for each in diagnoses), *(each.examples[0] for each in patterns)]

    def call_model(self) -> None:
        texts = {label: each.summary for label, each in self.patterns.items()}
        texts |= {label: f"{each.mistake} Advice: {each.advice}" for label, each in self.diagnoses.items()}
        if len(texts) > 1:
            lines = "\n".join(f"{label}: {clip(text, _LINE_TOKENS)}" for label, text in texts.items())
            self.groups = self.caller(members=list(texts))(
                _SYSTEM, block("mistakes", lines), _Grouping
            ).groups

    def save(self, log: Log) -> list[Proposal]:
        keys: dict[str, str] = {}
        for group in self.groups:
            members = [
                label
                for label in dict.fromkeys(group.members)
                if label in self.diagnoses and label not in keys
            ]
            existing = next(
                (self.patterns[label].key for label in group.members if label in self.patterns), None
            )
            if existing or len(members) > 1:
                keys |= dict.fromkeys(members, existing or new_key())
        # What the model left out may still be worded almost like another mistake.
        by_wording = Groups(list(self.patterns.values()), min_similarity=0.8)
        # Feedback may have made an episode a success meanwhile, which deletes its diagnosis.
        current = Diagnosis.objects.filter(pk__in=[each.pk for each in self.diagnoses.values()])
        outcomes = dict(current.values_list("pk", "episode__latest_outcome"))
        matches = []
        for label, each in self.diagnoses.items():
            if each.pk in outcomes:
                each.episode.latest_outcome = outcomes[each.pk]
                details = {"advice": each.advice, "explanation": each.explanation, "evidence": each.evidence}
                occurrence = of_episode(
                    Occurrence(step=each.step, text=each.mistake, details=details), each.episode
                )
                key = keys.get(label) or by_wording.key_for(each.mistake)
                matches.append(Match(PatternKind.DIAGNOSIS, key, None, occurrence))
        replace_occurrences(self.run.family, [], matches)
        current.update(state=Diagnosis.State.GROUPED)
        return []

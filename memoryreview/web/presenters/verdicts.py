"""A replay's verdict in words, and what to do about it."""

from typing import Any

from django.template.defaultfilters import pluralize

from memoryreview.evidence.replay import statistic
from memoryreview.evidence.replay.scores import Tally
from memoryreview.models import Replay
from memoryreview.vocabulary import Arm, Result
from memoryreview.web.labels import ARMS


def verdict_sentence(replay: Replay, summary: dict[str, Any]) -> str:
    against = summary["against"]
    baselines = [arm for arm in Arm if arm in against]
    beaten = _listed([arm for arm in baselines if against[arm]["better"]], "and")
    others = [arm for arm in baselines if not against[arm]["better"]]
    if replay.verdict == Result.FAIL:
        if worse := [arm for arm in baselines if against[arm]["worse"]]:
            return f"It did worse than {_listed(worse, 'and')}."
        if against.get("guards", {}).get("worse"):
            return "It broke guard cases, which it should have left alone."
        return "It failed on its first cases, and later ones cannot take that back."
    if replay.verdict == Result.PASS:
        return f"It beat {beaten}."
    if replay.verdict == Result.TIE_CHEAPER:
        tie = f"matched {_listed(others, 'and')} with half the tokens or fewer."
        return f"It beat {beaten}, and {tie}" if beaten else f"It {tie}"
    unsure = f"not enough evidence that it beats {_listed(others, 'or')}."
    return f"It beat {beaten}, but there is {unsure}" if beaten else f"There is {unsure}"


def _listed(arms: list[Arm], joiner: str) -> str:
    *first, last = [ARMS[arm].lower() for arm in arms] or [""]
    return f"{', '.join(first)} {joiner} {last}" if first else last


def episodes_as_good(arms: dict[str, Any]) -> bool:
    """Whether the raw episodes matched the proposal and also beat having no memory."""
    if Arm.EPISODIC not in arms:
        return False
    episodic = arms[Arm.EPISODIC]["score"]
    return bool(episodic >= arms[Arm.CANDIDATE]["score"] and episodic > arms[Arm.NONE]["score"])


def failed_against(summary: dict[str, Any]) -> list[Arm]:
    """List the baselines that the replay lost to, except current memory, whose losses show as "broke"."""
    return [arm for arm in (Arm.NONE, Arm.EPISODIC) if summary.get("against", {}).get(arm, {}).get("worse")]


def next_step(replay: Replay, tally: Tally, *, out_of_date: bool) -> str:
    """Return one sentence of advice on a pending proposal whose replay has ended."""
    summary = replay.summary
    if replay.verdict == Result.FAIL:
        if episodes_as_good(summary["arms"]):
            return "Keep only the episodes, or edit the text and replay it."
        return "Reject it, or edit it after reading the cases that got worse."
    if out_of_date:
        return "Run it again, since the memory that it was compared with has changed."
    if not replay.passed:
        return _how_to_settle(replay, tally)
    if broken := summary["broken"]:
        return (
            f"Read the {broken} case{pluralize(broken)} that it broke, and approve it if you can accept that."
        )
    return "Approve it."


def _how_to_settle(replay: Replay, tally: Tally) -> str:
    against, proposal = replay.summary["against"], replay.its_proposal
    more = statistic.cases_to_settle(tally.baselines(), tally.bar)
    amount = f"about {more} more case{pluralize(more)}"
    helps = Arm.NONE in against and against[Arm.NONE]["better"] and against[Arm.CURRENT]["better"]
    if helps and not proposal.family.policy.require_replay:
        settle = f"{amount} would" if more else "more cases like these would not"
        return f"Approve it as unproven, or keep only the episodes: {settle} show which is better."
    if more is None and len(tally.cases) >= statistic.FEWEST_CASES:
        return "More cases like these would not settle it, so edit it or reject it."
    if more is None:
        amount = f"at least {statistic.FEWEST_CASES} cases that it wins"
    if proposal.family.policy.step_cases and proposal.patterns.exists():
        return f"To settle it takes {amount}: wait for more episodes to fail at this step, or add cases."
    return f"To settle it takes {amount}: add some to the family, and run more."

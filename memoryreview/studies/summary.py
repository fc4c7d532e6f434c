"""Describes a study in plain words, for the page, the API, the command line and a proposal's rationale."""

from memoryreview.core import spending
from memoryreview.evidence.replay import solver
from memoryreview.models import Study
from memoryreview.schemas.studies import Conclusion, Fall, Reading, Report, StudyKind, Yardstick
from memoryreview.studies import states
from memoryreview.vocabulary import Arm, Progress

RETIRE = "This proposal retires that memory."
REVERT = "This proposal puts back the words of version {number}."
DOWNGRADE = (
    "No single memory could be blamed. This one was missed least when left out, so this proposal halves its "
    "confidence. Downgrade it to serve it as unverified, or keep only its episodes from the memory's page."
)
_YARDSTICKS = {Yardstick.PEAK: "its peak", Yardstick.NONE: "no memory", Yardstick.EPISODIC: "raw episodes"}
_MORE_CASES = "Add cases, or repeats if the agent is noisy."


def message(study: Study) -> str:
    match study.replay.state:
        case Progress.DONE:
            return " ".join(filter(None, [shortfall(study.report), conclusion(study)]))
        case Progress.ERROR:
            return study.replay.error or "Some of the data that it used has been erased."
        case Progress.STOPPED:
            return "It was stopped. Its answers are kept, so starting it again costs only what is left."
    return _waiting(study)


def shortfall(report: Report) -> str:
    """Return why the alarm is raised, or an empty string if it is not."""
    if not report.below:
        return ""
    now = next(iter(report.below.values())).worse
    *first, last = [f"{_YARDSTICKS[name]} ({fall.better.score:.0%})" for name, fall in report.below.items()]
    baselines = f"{', '.join(first)} and {last}" if first else last
    return f"Memory scores {now.score:.0%} on {report.cases} cases, which is below {baselines}."


def conclusion(study: Study) -> str:
    report, overall, narrowest = study.report, study.report.overall, study.report.narrowest
    if overall is None:
        return ""
    if narrowest is None:
        return _nothing_proven(study, overall)
    if states.left_out(narrowest.better.arm):
        return f"One memory does harm: serving it takes the score {_size(narrowest)}."
    if report.conclusion == Conclusion.CULPRIT:
        return f"It got worse at {_span(narrowest)}, which took the score {_size(narrowest)}."
    opening = f"The score fell by {_points(overall.drop)} over {_span(overall)}"
    proven = f"The narrowest range that is proven is {_span(narrowest)}: {_size(narrowest)}."
    if report.conclusion == Conclusion.GRADUAL:
        return f"The decline is gradual. {opening}, and no one change accounts for it. {proven}"
    return f"{opening}, but the evidence is too thin to name one change. {proven} {_MORE_CASES}"


def label(reading: Reading) -> str:
    if reading.arm == Arm.EPISODIC:
        return "Raw episodes only"
    if reading.change is None:
        return "Without one memory"
    return f"After change {reading.change}" if reading.change else "No memory"


def _nothing_proven(study: Study, widest: Fall) -> str:
    report, leaving_out = study.report, study.kind == StudyKind.LEAVE_ONE_OUT
    tried = sum(
        (reading.seq is None) == leaving_out and reading.arm != Arm.EPISODIC for reading in report.readings
    )
    if report.conclusion == Conclusion.THIN:
        rival = "Leaving one memory out" if leaving_out else "The best earlier state"
        gap = (
            f"{rival} scored {_points(widest.drop)} higher, but" if widest.drop > 0 else "No fall shows, but"
        )
        cases = _counted(report.cases, "case")
        return f"The evidence is too thin. {gap} {cases} cannot tell that from chance. {_MORE_CASES}"
    bound = f"A gap of up to {_points(max(widest.high, 0))} could hide in {report.cases} cases."
    if leaving_out:
        return f"No harmful memory was found among the {tried} tried. {bound}"
    earlier = _counted(tried - 1, "earlier state")
    return f"No decline was found: the score of {widest.worse.score:.0%} holds up against {earlier}. {bound}"


def _waiting(study: Study) -> str:
    replay, family = study.replay, study.family
    if replay.state == Progress.QUEUED:
        ahead = family.replays.filter(state=Progress.RUNNING).exists()
        return (
            "It waits its turn, behind another replay or study in this family." if ahead else "It is queued."
        )
    if solver.ours(family).exists() and spending.capped(family):
        return (
            "It is paused at this family's daily cap on model tokens. "
            "It goes on at midnight UTC, or when an admin raises the cap."
        )
    if replay.plan.method.runner == "external":
        return "It waits for answers from your agent, through memoryreview replay-worker MODULE:FUNCTION."
    return f"It is being answered by {replay.plan.method.model}."


def _span(fall: Fall) -> str:
    first, last = (fall.better.change or 0) + 1, fall.worse.change
    return f"change {last}" if first == last else f"changes {first} to {last}"


def _size(fall: Fall) -> str:
    interval = f"90% interval {round(fall.low * 100)} to {round(fall.high * 100)}"
    return f"from {fall.better.score:.0%} to {fall.worse.score:.0%} (down {_points(fall.drop)}, {interval})"


def _points(difference: float) -> str:
    return _counted(round(difference * 100), "point")


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"

"""The enums and constants that the API, the models and the pages share."""

from enum import StrEnum

# A subject's memory in this family is recalled for that subject in every family.
EVERY_FAMILY = "*"


# An agent records, proposes and recalls. A runner is your own agent, answering replay cases.
class Role(StrEnum):
    AGENT = "agent"
    RUNNER = "runner"
    VIEWER = "viewer"
    REVIEWER = "reviewer"
    ADMIN = "admin"


# From least to most privileged.
PERSON_ROLES = (Role.VIEWER, Role.REVIEWER, Role.ADMIN)


class Outcome(StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"
    UNKNOWN = "unknown"


class Kind(StrEnum):
    LESSON = "lesson"
    WORKFLOW = "workflow"
    FACT = "fact"
    INFERENCE = "inference"
    PREFERENCE = "preference"
    CONTEXT = "context"
    HYPOTHESIS = "hypothesis"


# What agents get from a memory: its text, its text flagged as unverified, its source episodes, or nothing.
class Status(StrEnum):
    ACTIVE = "active"
    TENTATIVE = "tentative"
    EPISODES = "episodes"
    RETIRED = "retired"


SERVES_TEXT = (Status.ACTIVE, Status.TENTATIVE)


# Whether a source episode is evidence for a memory or against it.
class Stance(StrEnum):
    SUPPORTS = "supports"
    CONTRADICTS = "contradicts"


# What a proposal asks for.
class Op(StrEnum):
    ADD = "add"
    UPDATE = "update"
    MERGE = "merge"
    RETIRE = "retire"


# Where a proposal is in review.
class State(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    DOWNGRADED = "downgraded"
    REJECTED = "rejected"
    WITHDRAWN = "withdrawn"


# What a decision did. "absorb" adds a proposal's sources to an existing memory.
class Action(StrEnum):
    APPROVE = "approve"
    DOWNGRADE = "downgrade"
    REJECT = "reject"
    ABSORB = "absorb"
    WITHDRAW = "withdraw"
    UNDO = "undo"
    EDIT = "edit"
    REVERT = "revert"
    RETIRE = "retire"
    REAFFIRM = "reaffirm"
    ROLLBACK = "rollback"
    PIN = "pin"
    ERASE = "erase"


# A version's verdict when its text was not approved on a passing replay.
UNPROVEN = "unproven"


# What a replay gives the agent: no memory, similar episodes, today's memory, or that with the proposal.
class Arm(StrEnum):
    NONE = "none"
    EPISODIC = "episodic"
    CURRENT = "current"
    CANDIDATE = "candidate"


class Result(StrEnum):
    """A replay's verdict."""

    PASS = "pass"
    TIE_CHEAPER = "tie_cheaper"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"


PASSING = (Result.PASS, Result.TIE_CHEAPER)


class Progress(StrEnum):
    """The state of a background job, such as a replay, one of its runs, or a consolidation."""

    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    ERROR = "error"
    STOPPED = "stopped"


UNFINISHED = (Progress.QUEUED, Progress.RUNNING)


# How serious a check's finding is. "block" stops the text from being served.
class Severity(StrEnum):
    BLOCK = "block"
    WARN = "warn"
    INFO = "info"


CHECK_NAMES = (
    *("misgrouped", "lost-condition", "vague", "overfit", "collapse", "rewrite-depth", "unsupported", "echo"),
    *(
        "duplicate",
        "similar",
        "conflict",
        "rejected-before",
        "close-in-meaning",
        "one-off",
        "low-value",
        "sensitive",
    ),
    *("injection", "overconfident", "crowding"),
)


class Origin(StrEnum):
    """Of an episode that stands in for evidence. A real one has none."""

    # A write that came with no episode: only the agent's word.
    CLAIM = "claim"
    # A file of memories that was imported.
    FILE = "file"
    # What a promotion brought from another project.
    PROMOTED = "promoted"


class PatternKind(StrEnum):
    """How the episodes of a pattern were found to have gone wrong."""

    TOOL_ERROR = "tool_error"
    CORRECTION = "correction"
    DIAGNOSIS = "diagnosis"


# The strategy that drafts from patterns. The others follow published methods, and read raw episodes.
FAILURES = "failures"
PUBLISHED_STRATEGIES = ("gated", "clin", "awm", "cheatsheet", "ace", "notes", "observe", "dream", "reason")
STRATEGY_NAMES = (FAILURES, *PUBLISHED_STRATEGIES)
MODES = ("auto", "force", "episodic")
SCHEDULES = ("group", "stream")
TRIGGERS = ("manual", "hours", "episodes", "tokens", "session_end", "strategy")


class TrialState(StrEnum):
    RUNNING = "running"
    DONE = "done"
    STOPPED = "stopped"


class TrialVerdict(StrEnum):
    """How the change arm did against the control. For a withheld memory, the change is its absence."""

    BETTER = "better"
    WORSE = "worse"
    NO_DIFFERENCE = "no_difference"
    INCONCLUSIVE = "inconclusive"


class TrialEnd(StrEnum):
    """What ended a trial."""

    EVIDENCE = "evidence"
    TIME = "time"
    REVIEWER = "reviewer"
    EDIT = "edit"
    DECISION = "decision"
    ERASURE = "erasure"
    REPLAY = "replay"


class TrialUnit(StrEnum):
    # A recall with no session falls back to its subject, and then to its query.
    SESSION = "session"
    SUBJECT = "subject"


class Measure(StrEnum):
    """What a trial counts as a unit's result."""

    OUTCOME = "outcome"
    # 1 if the fault that the lesson was drawn from did not recur.
    PATTERN = "pattern"

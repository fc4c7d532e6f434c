"""Tables, constraints and query helpers.

The rules for changing rows are in `core` and the layers above it.
"""

from memoryreview.models.accounts import Membership, SignInLink, Token, User
from memoryreview.models.consolidations import Consolidation, Step
from memoryreview.models.content import Citation, Content, Source
from memoryreview.models.episodes import DailyCount, Episode, Feedback, Receipt
from memoryreview.models.imports import ImportedEntry, ImportedStore, StagedSpan, Trace, Upload, UploadedFile
from memoryreview.models.jobs import Chore, Heartbeat
from memoryreview.models.memories import Decision, Memory, Vector, Version
from memoryreview.models.notes import Note
from memoryreview.models.notices import Destination, Mention
from memoryreview.models.opinions import SecondOpinion
from memoryreview.models.patterns import Diagnosis, Occurrence, Pattern, PatternScan, Tally
from memoryreview.models.projects import Event, Family, Head, Project
from memoryreview.models.promotions import Promotion
from memoryreview.models.proposals import Presence, Proposal, Revision, Target
from memoryreview.models.replays import Case, Prompt, Replay, Run, Spend, Trial, Verdict
from memoryreview.models.sealed import Sealed
from memoryreview.models.studies import Alarm, Study
from memoryreview.models.triage import Comment, Recheck, ShownFindings, Sketch
from memoryreview.models.trials import Exposure, LiveTrial

__all__ = [
    "Alarm",
    "Case",
    "Chore",
    "Citation",
    "Comment",
    "Consolidation",
    "Content",
    "DailyCount",
    "Decision",
    "Destination",
    "Diagnosis",
    "Episode",
    "Event",
    "Exposure",
    "Family",
    "Feedback",
    "Head",
    "Heartbeat",
    "ImportedEntry",
    "ImportedStore",
    "LiveTrial",
    "Membership",
    "Memory",
    "Mention",
    "Note",
    "Occurrence",
    "Pattern",
    "PatternScan",
    "Presence",
    "Project",
    "Promotion",
    "Prompt",
    "Proposal",
    "Receipt",
    "Recheck",
    "Replay",
    "Revision",
    "Run",
    "Sealed",
    "SecondOpinion",
    "ShownFindings",
    "SignInLink",
    "Sketch",
    "Source",
    "Spend",
    "StagedSpan",
    "Step",
    "Study",
    "Tally",
    "Target",
    "Token",
    "Trace",
    "Trial",
    "Upload",
    "UploadedFile",
    "User",
    "Vector",
    "Verdict",
    "Version",
]

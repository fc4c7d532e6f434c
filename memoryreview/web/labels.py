"""The labels that pages show for the API's field names and values."""

FIELDS = {
    "text": "Text",
    "applies_when": "Applies when",
    "not_when": "Not when",
    "invalid_if": "Invalid if",
    "path": "File",
    "kind": "Kind",
    "confidence": "Confidence",
    "expires_at": "Expires",
    "review_by": "Review by",
    "sources": "Sources",
    "reason": "Reason",
    "task": "Task",
    "tags": "Tags",
    "name": "Name",
    "role": "Role",
    "families": "Families",
    "since": "From",
    "until": "To",
    "as_of": "As of",
    "start": "The first point",
    "end": "The second point",
    "budget_tokens": "Budget",
    "family": "Family",
    "subject": "Subject",
    "address": "URL or e-mail address",
    "topics": "Notify about",
    "overdue_days": "Days until a proposal is overdue",
    "good": "It was good at",
    "bad": "It was bad at",
}

WORDS = {
    "add": "new",
    "retire": "retirement",
    "pending": "waiting",
    "episodes": "episodes only",
    "descendant": "it was learnt under a memory that was reverted",
    "due": "its review date has passed",
    "unused": "no episode has used it for a long time",
    "contradicted": "it has been contradicted repeatedly",
    "erased-source": "some of its evidence was erased",
    "erased-words": "it may name someone, or repeat something, that was erased",
    "no_difference": "no difference",
    "fall": "success fell after it changed",
    "not-needed": "a live trial showed that agents do as well without it",
    "sampled": "a sample of what a policy accepted",
    "approve_passed": "for passed replays",
    "approve_better": "for better trials",
    "auto_trial": "for live trials",
    "accept_quoted": "for a subject's own words",
    "claim": "only the agent’s word",
    "file": "an imported file",
    "promoted": "from another project",
    "tool_error": "tool error",
    "error": "failed",
    "pass": "passed",
    "tie_cheaper": "tie, cheaper",
    "fail": "failed",
}

ARMS = {
    "none": "No memory",
    "episodic": "Raw episodes",
    "current": "Current memory",
    "candidate": "This change",
    "guards": "Current memory, on guards",
}

PAST_TENSE = {
    "approve": "Approved",
    "absorb": "Added as evidence",
    "downgrade": "Downgraded",
    "reject": "Rejected",
    "withdraw": "Withdrawn",
    "undo": "Undone",
    "edit": "Edited",
    "revert": "Reverted",
    "retire": "Retired",
    "reaffirm": "Reaffirmed",
    "rollback": "Rolled back",
    "pin": "Pinned",
    "erase": "Retired for an erasure",
}

GRADERS = {
    "exact": "Equal, ignoring case",
    "contains": "Contains the expected answer",
    "regex": "Matches a regular expression",
    "number": "The same number",
    "json": "Equal JSON",
    "judge": "A model as judge",
    "runner": "The runner's own score",
}

MASKED = "A source holds what looks like a credential. Agents get it as [removed], but read it for others."

CONFIDENCES = (("0.3", "Low"), ("0.6", "Medium"), ("0.9", "High"))

REJECTIONS = (
    "It is too specific to one task.",
    "The evidence does not support it.",
    "It is too vague to act on.",
    "We already know this.",
)

MODES = (
    ("auto", "The strategy decides"),
    ("force", "It must consolidate"),
    ("episodic", "Only keep the episodes"),
)
SCHEDULES = (("group", "One pass"), ("stream", "Batch by batch"))

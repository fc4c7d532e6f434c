"""Finds a request's outcome in what happened. With no evidence, there is none."""

import re

from memoryreview.ingest.transcripts.build_commands import TestCommand, find_test_command
from memoryreview.ingest.transcripts.split_requests import Request
from memoryreview.learning.patterns.corrections import rejects
from memoryreview.lib.text.conversation import Turn
from memoryreview.lib.text.tool_calls import ToolCall, tool_calls
from memoryreview.schemas.episodes import FeedbackIn
from memoryreview.vocabulary import Outcome

_EDITOR = re.compile(r"(?:multi|notebook)?edit|write(?:_file)?$|apply_patch|(?:str_?)?replace", re.IGNORECASE)
_PROSE_FILE = re.compile(r"\.(?:md|rst|txt)$")
_EXIT_CODE = re.compile(
    r"""(?:^(?:exit code:?|process exited with code)|"exit_code":) ?(-?\d+)""", re.I | re.M
)
_STILL_RUNNING = re.compile(r"\AProcess running with session ID (\d+)")
_NOT_RUN = re.compile(r"permission|approval|denied|rejected|blocked|cancell?ed|background", re.IGNORECASE)
_SAYS_FAILED = re.compile(
    r"\b[1-9]\d* (?:failed|failing|errors?|failures?)\b|^(?:FAILED|FAIL)\b|^make.*\*\*\*|BUILD FAIL",
    re.MULTILINE,
)
_SAYS_PASSED = re.compile(r"\b[1-9]\d* pass(?:ed|ing)\b|^OK\b|^ok \s|BUILD SUCCESS", re.MULTILINE)
_APPROVES = re.compile(
    r"(?:thanks|thank you|perfect|great|lgtm|looks good|(?:that|it) work(?:s|ed)(?: now)?|works now|谢谢)"
    r"(?:\s*$|[,.!，。！])(?!.{0,200}\b(?:but|however|still|though|except)\b)",
    re.IGNORECASE | re.DOTALL,
)


def own_outcome(request: Request) -> FeedbackIn | None:
    """Judge by an interruption, or else by the last test or build command."""
    if request.is_interrupted:
        return FeedbackIn(outcome=Outcome.FAILURE, evidence="The user interrupted it.")
    calls = tool_calls(request.turns)
    for position, call in reversed(list(enumerate(calls))):
        if _edits_code(call):
            # Any earlier test says nothing about the code as it was left.
            return None
        if call.command and (test := find_test_command(call.command)):
            if (passed := _passed(test, _final_result(call, calls[position + 1 :]))) is None:
                return None
            outcome, verb = (Outcome.SUCCESS, "passed") if passed else (Outcome.FAILURE, "failed")
            command = " ".join(call.command.split())[:200]
            return FeedbackIn(outcome=outcome, evidence=f"The last test or build command {verb}: {command}")
    return None


def outcome_from_reply(reply: str, earlier: list[Turn], outcome: str) -> FeedbackIn | None:
    """Judge by the user's next message. An objection outweighs a passed test, but thanks outweigh nothing."""
    answer = next((turn for turn in reversed(earlier) if turn.speaker == "assistant"), None)
    if outcome != Outcome.FAILURE and answer and rejects(reply, answer):
        return FeedbackIn(outcome=Outcome.FAILURE, evidence="The user's next message objected to it.")
    if outcome == Outcome.UNKNOWN and _APPROVES.match(reply.strip()):
        return FeedbackIn(outcome=Outcome.SUCCESS, evidence="The user's next message approved of it.")
    return None


def _edits_code(call: ToolCall) -> bool:
    path = next(iter(call.arguments.get("file_path", ())), "")
    return (
        bool(_EDITOR.match(call.call.tool)) and not call.result.is_error and not _PROSE_FILE.search(str(path))
    )


def _final_result(call: ToolCall, later: list[ToolCall]) -> Turn:
    """Codex leaves a slow command running, and reads the rest of its output in later calls."""
    if running := _STILL_RUNNING.match(call.result.text):
        polls = [each for each in later if str(each.input.get("session_id")) == running[1]]
        return (polls or [call])[-1].result
    return call.result


def _passed(test: TestCommand, result: Turn) -> bool | None:
    opening, ending = result.text[:300], result.text[-2000:]
    if _STILL_RUNNING.match(opening):
        return None
    code = _EXIT_CODE.search(opening) or _EXIT_CODE.search(ending)
    says_failed, says_passed = _SAYS_FAILED.search(ending), _SAYS_PASSED.search(ending)
    if not (code or says_failed or says_passed) and _NOT_RUN.search(opening):
        return None
    exited_well = code[1] == "0" if code else not (result.is_error or says_failed)
    if test.proves_pass if exited_well else test.proves_failure:
        return exited_well
    # The exit code is another command's, as in `pytest | tail`. Only the tests' own summary tells.
    return not says_failed if says_failed or says_passed else None

import json

from memoryreview.lib.text.conversation import Turn
from memoryreview.web.presenters.transcripts import steps


def passage(arguments, quote=None):
    (step,) = steps([Turn("assistant", json.dumps(arguments), "call", "Write")], quote)
    return step.passages[0]


def test_a_long_call_shows_its_arguments_with_their_line_breaks():
    call = passage({"path": "a.py", "content": "if a < b:\n    pass\n" * 100})
    assert call.gist.startswith("path: a.py, content: if a < b: pass")
    assert call.html.startswith("path: a.py\ncontent: if a &lt; b:\n    pass\n")


def test_a_quoted_call_is_shown_as_it_was_quoted():
    assert "<mark" in passage({"path": "a.py"}, quote='"path": "a.py"').html


def test_a_lone_surrogate_in_arguments_is_replaced():
    call = passage({"text": "\ud83d"})
    assert (call.gist, call.html) == ("\ufffd", "text: \ufffd")

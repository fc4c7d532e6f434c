"""Sends a notice to a Slack incoming webhook."""

import html
import json

from memoryreview.models import Destination
from memoryreview.ops.notices import outbound
from memoryreview.ops.notices.notice import Notice, headline, overview_lines, sections


def send(destination: Destination, notice: Notice) -> None:
    body = {"text": _text(notice), "unfurl_links": False, "unfurl_media": False}
    outbound.post(destination.address, json.dumps(body).encode(), {"Content-Type": "application/json"})


def _text(notice: Notice) -> str:
    data = notice["data"]
    lines = []
    for title, listed, more in sections(notice):
        lines.append(f"*{title}*")
        lines += [f"• {_link(item['url'], item['id'])} in {_name(item['family'])}" for item in listed]
        lines += [f"• and {more:,} more"] if more else []
    ending = f"{_link(data['url'], 'Open the queue')} of {_name(data['project'])}"
    return "\n".join([*(lines or [headline(notice)]), *overview_lines(notice), ending])


def _name(name: str) -> str:
    """Format an untrusted name as code, because Slack has no other way to escape * and _."""
    return "`" + _escape(" ".join(name.replace("`", "'").split())) + "`"


def _link(url: str, words: str) -> str:
    return f"<{_escape(url)}|{words}>"


def _escape(text: str) -> str:
    return html.escape(text, quote=False)

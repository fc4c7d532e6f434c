import re
from typing import Literal, Self
from urllib.parse import urlsplit

import httpx2
from pydantic import Field, model_validator

from memoryreview.schemas.base import Input, fault

Topic = Literal["new", "failed", "overdue"]

_EMAIL = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]{1,64}@[a-z0-9-]{1,63}(\.[a-z0-9-]{1,63})*", re.ASCII | re.I)


class DestinationIn(Input):
    kind: Literal["webhook", "slack", "email"]
    address: str = Field(max_length=2000)
    topics: list[Topic]
    overdue_days: int = Field(7, ge=1, le=365)
    period: Literal["hourly", "daily"] = "daily"

    @model_validator(mode="after")
    def _can_be_sent_to(self) -> Self:
        if not self.topics:
            raise fault("Choose at least one of new, failed and overdue.", field="topics")
        if self.kind == "email" and not _EMAIL.fullmatch(self.address):
            raise fault("Give one e-mail address, such as reviewers@example.com.", field="address")
        if self.kind != "email" and not _is_url(self.address):
            raise fault(
                "Give a URL such as https://example.com/hook, with no user name or password.", field="address"
            )
        return self


def _is_url(text: str) -> bool:
    """Parse the URL with the sender's own parser, so that the two cannot disagree about the host."""
    try:
        url = httpx2.URL(text)
        return bool(
            re.fullmatch(r"(?i)https?://[^\s\\]+", text)
            and text.isprintable()
            and url.host
            and urlsplit(text).hostname
            and not url.userinfo
            and (url.port is None or 0 < url.port < 65536)
        )
    except (httpx2.InvalidURL, ValueError):
        return False

"""Keeps text that goes between a prompt's tags from closing its own block or opening another."""

from collections.abc import Callable

import regex

from memoryreview.lib.text.terms import fold

_UNSEEN = r"\p{Cf}\p{Default_Ignorable_Code_Point}\p{M}"
# A model reads a wide bracket, or a tag with invisible characters in it, as the tag. Possessive, or a long
# run of spaces would take quadratic time.
_OPENING = regex.compile(rf"[<＜﹤‹〈〈⟨˂ᐸ](?=[\s{_UNSEEN}/／⁄∕]*+((?:\w[{_UNSEEN}]*+){{0,40}})(\Z)?)")
_HIDDEN = regex.compile(rf"[{_UNSEEN}]")


def tag_escaper(*names: str) -> Callable[[str], str]:
    """Return a function that escapes only these tags, so that HTML and code are left as written."""

    def replacement(match: "regex.Match[str]") -> str:
        # A bracket at the very end counts too, as the next piece of text could finish the tag.
        is_ours = fold(_HIDDEN.sub("", match[1])) in names or (not match[1] and match[2] is not None)
        return "&lt;" if is_ours else match[0]

    return lambda text: _OPENING.sub(replacement, text)

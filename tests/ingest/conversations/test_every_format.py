import json

import pytest

from memoryreview.ingest.formats.conversations.build_episodes import INLINE_DATA, MIDDLES
from memoryreview.lib import limits
from tests.ingest.conversations.reading import as_lines, said, script
from tests.ingest.conversations.samples import ASKED, FILES, SCRIPT

every_format = pytest.mark.parametrize("name", FILES)


@every_format
def test_is_recognised_and_keeps_calls_with_their_results(read, name):
    result = read(*FILES[name])
    assert (result.format, script(result.episode)) == (name, SCRIPT)
    assert result.episode.stated_task == "Refund order 88"
    assert result.episode.outcome == ("success" if name == "tau-bench" else "unknown")


@every_format
def test_reads_the_same_however_it_was_saved(read, name):
    values, clean = FILES[name], read(*FILES[name]).episode.digest
    saved = [
        read(text="\n" + as_lines(values).replace("\n", "\r\n\r\n"), encoding="utf-16"),
        read(text=json.dumps(values), encoding="utf-8-sig", name="renamed.txt"),
        read(text=json.dumps(values, indent=2)),
        read(text="\n".join(json.dumps(value, indent=2, sort_keys=True) for value in values)),
    ]
    assert [result.episode.digest for result in saved] == [clean] * len(saved)


@every_format
def test_roles_may_be_in_capitals(read, name):
    text = as_lines(FILES[name]).replace('"assistant"', '"Assistant"').replace('"user"', '"USER"')
    assert script(read(text=text).episode) == SCRIPT


@every_format
def test_a_broken_line_is_named(read, name):
    result = read(text=as_lines(FILES[name]) + '{"cut": \n' + as_lines(FILES[name]))
    (error,) = result.errors
    assert error.startswith(f"log.json, line {len(FILES[name]) + 1}: This is not valid JSON")


def mutations(value):
    """The value, with each of its parts in turn missing or of another type."""
    yield from (None, 7, "x", [[]], {"x": {}})
    if isinstance(value, dict):
        for key in value:
            yield {name: item for name, item in value.items() if name != key}
            yield from (value | {key: changed} for changed in mutations(value[key]))
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from ([*value[:at], changed, *value[at + 1 :]] for changed in mutations(item))


@every_format
def test_no_shape_of_record_escapes_as_a_fault_of_the_whole_file(read, name):
    changed = [each for value in FILES[name] for each in mutations(value)]
    result = read(*FILES[name], *changed, named=name)
    assert result.episodes
    assert [error for error in result.errors if not error.startswith("log.json, line ")] == []


@pytest.mark.parametrize(
    ("name", "field", "family"),
    [("claude-code", "project", "shop"), ("atif", "agent.name", "clerk"), ("openai", "model", "gpt-4o")],
)
def test_the_family_can_come_from_a_field(read, name, field, family):
    assert read(*FILES[name], family_from=field).episode.family == family


class TestOverTheLimit:
    @pytest.fixture(autouse=True)
    def small_limit(self, monkeypatch):
        monkeypatch.setattr(limits, "EPISODE_BYTES", 30_000)

    def picture(self, size):
        return said(
            "user", [{"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * size}}]
        )

    def test_an_image_that_fits_is_kept(self, read):
        assert read([ASKED, self.picture(5000)]).episode.messages[1] == self.picture(5000)

    def test_images_go_before_any_text(self, read):
        result = read([ASKED, self.picture(40_000), said("assistant", "word " * 4000)])
        assert result.left_out == {INLINE_DATA: 1}
        assert script(result.episode)[1:] == ["user: [image]", "assistant: " + "word " * 4000]

    def test_a_long_text_keeps_its_start_and_end(self, read):
        result = read([ASKED, said("tool", "start " + "word " * 10_000 + "end")])
        text = result.episode.messages[1]["content"]
        assert result.left_out == {MIDDLES: 1}
        assert text.startswith("start ") and text.endswith(" end") and "left out on import" in text

    def test_what_cannot_fit_is_refused(self, read):
        (error,) = read([ASKED] * 2000).errors
        assert error.startswith("log.json, line 1: The episode is larger than")

import tracemalloc
from datetime import UTC, datetime

import pytest

from memoryreview.ingest.formats import FORMATS
from memoryreview.ingest.source import ImportSource, Options
from tests.ingest.tables.reader import read

CLEAN = """\
id,task,output,outcome,score,date,agent
r1,"Refund order 88, café",Sent a voucher,success,0.75,2024-02-01,Zoë
r2,"Say ""hi""
twice",,failure,1250.5,2024-02-13,bot
"""
HEADER, _, ROWS = CLEAN.partition("\n")
GERMAN = CLEAN.replace(",", ";").replace("88;", "88,").replace("0.75", "0,75").replace("1250.5", "1.250,5")
SAVED = {
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "blank rows": f"\n{HEADER}\n,,,,,,\n\n{ROWS}\n \n",
    "semicolons and decimal commas": GERMAN,
    "a sep line": f"sep=;\n{GERMAN}",
    "tabs": GERMAN.replace(";", "\t"),
    "letter case": f"{HEADER.upper()}\n{ROWS}".replace("success", "Success").replace("failure", "FAILED"),
    "synonyms": f"Run ID,Prompt,Response,Result,Reward,createdAt,Agent\n{ROWS}",
    "a title": f"Task report, week 7\nMade by Kim,,,,,,\n\n{CLEAN}",
    "day first": CLEAN.replace("2024-02-01", "01/02/2024").replace("2024-02-13", "13/02/2024"),
    "month first": CLEAN.replace("2024-02-01", "2/1/24").replace("2024-02-13", "2/13/24"),
    "a total": f"{CLEAN}Total,,,,1251.25,,\n",
    "two files joined": CLEAN.replace("r2,", f"\ufeff{HEADER}\nr2,"),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")},
}


@pytest.fixture
def table(tmp_path):
    return lambda content, format=None, **options: read(tmp_path / "runs.csv", content, format, **options)


def test_a_row_becomes_an_episode(table):
    first, second = table(CLEAN).sound
    assert (first.key, first.family, first.outcome, first.score) == ("r1", "desk", "success", 0.75)
    assert (first.occurred_at, first.metadata) == (datetime(2024, 2, 1, tzinfo=UTC), {"agent": "Zoë"})
    assert [message["content"] for message in first.messages] == ["Refund order 88, café", "Sent a voucher"]
    assert (second.task, second.messages, second.outcome) == ('Say "hi"\ntwice', [], "failure")


@pytest.mark.parametrize("way", SAVED)
def test_every_way_to_save_it_reads_the_same(table, way):
    assert table(SAVED[way]).sound == table(CLEAN).sound


def test_a_title_and_a_total_are_counted(table):
    assert list(table(f"Week 7\n{SAVED['a total']}").left_out.values()) == [1, 1]


@pytest.mark.parametrize(
    ("text", "code_page"),
    [
        ("Верни заказ", "cp1251"),
        ("请退还订单", "gbk"),
        ("注文を返金", "cp932"),
        ("Zwróć opłatę", "cp1250"),
    ],
)
def test_another_code_page_is_read(table, text, code_page):
    content = f"task\nfirst\n{text}\n"
    assert table(content.encode(code_page)).sound == table(content).sound


MORE_TURKISH = ["Kargom hâlâ gelmedi, yardımcı olur musunuz?", "Yanlış ürün gönderilmiş"]
CODE_PAGES = [
    ("cp1250", ["Zwróć pieniądze za zamówienie", "Zmień adres dostawy na Łódź"]),
    ("cp1250", ["Vraťte peníze za objednávku", "Změňte doručovací adresu"]),
    ("cp1252", ["Rückerstattung über 20 € für Müller", "Größe der Schuhe ändern"]),
    ("cp1252", ["Rembourser l’achat de Zoë", "Où est passée ma commande ?"]),
    ("cp1254", ["Siparişimi iade etmek istiyorum", "Teslimat adresini değiştirin", *MORE_TURKISH]),
    ("gbk", ["请退还我的订单", "修改收货地址"]),
]
# Python writes a byte-order mark only for the first.
UTF_16 = [
    (name, ["Rückerstattung für Müller", "请退还我的订单"]) for name in ("utf-16", "utf-16-le", "utf-16-be")
]


@pytest.mark.parametrize(("encoding", "tasks"), CODE_PAGES + UTF_16)
def test_a_short_file_reads_to_the_right_text_and_names_its_encoding(table, encoding, tasks):
    content = "task;outcome\r\n" + "".join(f"{task};success\r\n" for task in tasks)
    result = table(content.encode(encoding))
    assert [episode.task for episode in result.sound] == tasks
    assert content.encode(encoding).decode(result.titles[0].removeprefix("a table, in ")) == content


@pytest.mark.parametrize(("encoding", "tasks"), CODE_PAGES)
def test_a_few_rows_among_many_english_ones_decide_the_encoding(table, encoding, tasks):
    english = [f"Refund order {number}" for number in range(200)]
    rows = [*english, *tasks, *english]
    assert [episode.task for episode in table("\n".join(["task", *rows]).encode(encoding)).sound] == rows


@pytest.mark.parametrize("text", ["değil", "Bu doğru değil"])
def test_words_that_fit_several_code_pages_are_refused_with_each_reading(table, text):
    content = f"task\nfirst\n{text}\n".encode("cp1254")
    error = table(content).error
    assert "--encoding Windows-1254 if it says" in error and "değil" in error and "deðil" in error
    assert table(content, encoding="Windows-1254").sound[1].task == text


def test_letters_far_below_the_first_curly_quotes_decide_the_encoding(table):
    rows = [*(f"Don’t refund order {number}" for number in range(6000)), "Dziękuję", "Zwróć opłatę"]
    assert table("\n".join(["task", *rows]).encode("cp1250")).sound[-2].task == "Dziękuję"


def test_a_first_accent_that_straddles_two_blocks_is_still_utf_8(table):
    task = "x" * (128 * 1024 - len("task\n") - 1) + "é"
    assert table(f"task\n{task}\n").sound[0].task == task


def test_an_accent_far_down_a_file_is_read_too(table):
    content = "task\n" + "".join(f"Refund order {n}\n" for n in range(9000)) + "Rückerstattung für Müller\n"
    assert table(content.encode("cp1252")).sound == table(content).sound


def test_a_file_that_mixes_encodings_is_refused_and_not_garbled(table):
    content = "task\n" + "héllo wörld\n" * 20
    assert "Line 22 is in another encoding" in table(content.encode() + b"caf\xe9\nmore\n").error


def test_a_named_encoding_outranks_the_detected_one(table):
    assert table("task\nnaïve\n".encode("cp1252"), encoding="cp1252").sound == table("task\nnaïve\n").sound


@pytest.mark.parametrize(
    "content",
    [
        "task,score\nt,1\n",
        "task,outcome\nt,\n",
        "task,status\nt,0\n",
        "task,result\nt,yes\n",
        "task,status\nt,completed\n",
        "task,outcome\nt,completed\n",
    ],
)
def test_no_outcome_is_invented(table, content):
    (episode,) = table(content).sound
    assert episode.outcome == "unknown"


def test_a_word_that_leaves_the_outcome_open_is_kept_and_counted(table):
    result = table("task,outcome\nt,Timeout\n")
    assert result.sound[0].metadata == {"outcome": "Timeout"}
    assert result.left_out == {"outcomes that say neither success nor failure": 1}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("task,date\nt,01/02/2024\n", ["line 2", "'01/02/2024'", "--date-order"]),
        ("task,date\na,13/01/2024\nb,01/13/2024\nc,01/02/2024\n", ["line 4", "--date-order"]),
        ("task;score\nt;1.234\n", ["line 2", "'1.234'", "1.2340 or as 1234"]),
        ('task,score\nt,"1,234"\n', ["line 2", "'1,234'", "1.2340 or as 1234"]),
        ("task,outcome\n\nt,sucess\n", ["line 3", "'sucess'", "--column outcome="]),
        ("task,score\nt,inf\n", ["line 2", "not a number"]),
        ("task,outcome\na, b,success\n", ["line 2", "3 cells", "double quotes"]),
        ('task,outcome\n"cut\nshort', ["line 2", "cut off"]),
        ("Die Frage;Ergebnis\nt;success\n", ["Die Frage, Ergebnis", "--column 'task=Die Frage'"]),
    ],
)
def test_a_doubt_or_a_fault_names_its_place_and_the_fix(table, content, words):
    error = table(content).error
    assert [word for word in words if word not in error] == []


@pytest.mark.parametrize(
    ("content", "score"),
    [
        ("task,score\nt,1.234\n", 1.234),
        ("task;score\nt;1.234\nu;0,5\n", 1234),
        ("task;score\nt;1.234\nu;0.5\n", 1.234),
        ("task;score\nt;0,125\n", 0.125),
        ("task,score\nt,7 %\n", 0.07),
    ],
)
def test_the_column_settles_the_decimal_mark(table, content, score):
    assert table(content).sound[0].score == score


@pytest.mark.parametrize(("order", "month"), [("dmy", 2), ("mdy", 1)])
def test_the_option_settles_the_date_order(table, order, month):
    assert table("task,date\nt,01/02/2024\n", date_order=order).sound[0].occurred_at.month == month


def test_columns_can_be_named_or_set_aside(table):
    columns = {"task": "frage", "outcome": "Ergebnis", "score": ""}
    (episode,) = table("Bericht\nFrage;Ergebnis;Score\nt;ja;hoch\n", columns=columns).sound
    assert (episode.task, episode.outcome, episode.metadata) == ("t", "success", {"score": "hoch"})


@pytest.mark.parametrize(("columns", "cause"), [({"tsk": "task"}, "no such field"), ({"task": "Q"}, "'Q'")])
def test_a_mapping_that_cannot_be_met_is_refused(table, columns, cause):
    assert cause in table(CLEAN, columns=columns).error


def test_the_family_comes_from_a_column(table):
    assert table("task,Team\nt,sales\n", family_from="team").sound[0].family == "sales"
    assert table("task,Family\nt,sales\n").sound[0].family == "sales"


@pytest.mark.parametrize(
    "cell", ['[{""role"": ""user"", ""content"": ""Hi""}]', "[{'role': 'user', 'content': 'Hi'}]"]
)
def test_a_cell_may_hold_the_messages(table, cell):
    (episode,) = table(f'messages,outcome\n"{cell}",pass\n').sound
    assert (episode.stated_task, episode.outcome) == ("Hi", "success")


def test_a_transcript_in_prose_is_kept_whole(table):
    (episode,) = table("task,transcript\nt,Kim: Hi. Bot: Hello.\n").sound
    assert episode.messages == [{"role": "transcript", "content": "Kim: Hi. Bot: Hello."}]


def test_an_output_with_no_task_is_refused(table):
    assert "needs a task" in table("task,output\n,Done.\n").error


def test_a_tsv_with_no_quoting_keeps_its_quotation_marks(table):
    assert table('task\toutcome\n"Stop" means what?\tfail\n').sound[0].task == '"Stop" means what?'


def test_a_huge_cell_is_read(table):
    assert len(table(f"task,outcome\n{'x' * 1_000_000},pass\n").sound[0].task) == 1_000_000


def test_rows_are_streamed(tmp_path):
    (path := tmp_path / "big.csv").write_text(
        "task,date\n" + f"{'x' * 10_000},1/2/24\n" * 800 + "t,13/2/24\n"
    )
    tracemalloc.start()
    months = {
        record.body.occurred_at.month
        for record in FORMATS["csv"].read(ImportSource(path, "big"), Options("f"))
    }
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert months == {2}
    assert peak < path.stat().st_size / 4

"""Which memory a query's words find."""

from datetime import UTC, datetime

import pytest

from memoryreview.models import Content
from memoryreview.recall.entries import IndexEntry
from memoryreview.recall.index import Index, bm25
from memoryreview.recall.ranking import rank

OTHERS = ["The night shift signs the log.", "Счета уходят в конце месяца.", "Die Kopien bleiben einen Monat."]


def index_of(texts):
    return Index(
        IndexEntry(f"m{n}", "", 1, "active", "f", None, Content(text=text), "", 0, None, n)
        for n, text in enumerate(texts)
    )


def matched(texts, query):
    (scores,) = bm25([index_of(texts).postings], query)
    return [text for text, score in zip(texts, scores, strict=False) if score > 0]


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Call loadPriceList once.", "price list"),
        ("Call loadPriceList once.", "load_price_list"),
        ("Call loadPriceList once.", "loadpricelist"),
        ("Raise max_open_files first.", "maxOpenFiles"),
        ("Restart the HTTPServer.", "http"),
        ("先调用loadPriceList。", "price"),
        ("Mia bought a kayak.", "buying"),
        ("Der Kunde bestellt große Häuser aus Holz.", "Haus"),
        ("Les colis fragiles sont livrés le matin.", "livrer"),
        ("Les commandes sont expédiées le matin.", "expediees"),
        ("El cliente prefiere envíos urgentes por la tarde.", "envío"),
        ("Asiakas haluaa laskut sähköpostilla.", "laskun"),
        ("Müşteri faturaları postayla istiyor.", "fatura"),
        ("Клиент просит бумажные конверты для писем.", "бумажный конверт"),
        ("Клиент просит invoices по почте.", "invoice"),
        ("Ο πελάτης προτιμά τις πρωινές παραδόσεις.", "πελάτες"),
        ("يطلب العميل الفاتورة بالبريد.", "فاتورة"),
        ("הלקוח מבקש את החשבונית בדואר.", "חשבונית"),
    ],
)
def test_another_form_of_a_word_finds_it(text, query):
    assert matched([*OTHERS, text], query) == [text]


@pytest.mark.parametrize("name", ["C", "C++", "C#", "F#"])
@pytest.mark.parametrize("frame", ["Mia writes {} at work.", "米娅用{}写代码。"])
def test_the_names_of_programming_languages_stay_apart(frame, name):
    assert matched([frame.format(each) for each in ("C", "C++", "C#", "F#")], name) == [frame.format(name)]


def test_a_stop_word_adds_to_a_match_but_makes_none():
    texts = ["Parcels go by air.", "Parcels go to air.", "Talk to Mia."]
    assert matched(texts, "parcels to") == texts[:2]
    (ranking,) = rank([index_of(texts)], "parcels to", datetime.now(UTC))
    assert [each.id for _, each in ranking.best_first(lambda: 10**6)] == ["m1", "m0", "m2"]


def test_a_question_word_counts_less_than_its_topic():
    texts = ["Mia did what Ben asked.", "Mia sold her kayak."]
    (scores,) = bm25([index_of(texts).postings], "What did she do with the kayak?")
    assert scores[1] > scores[0] > 0


def test_another_languages_stemmer_does_not_touch_english():
    assert matched(["Wash the car.", "El cliente prefiere envíos urgentes."], "care") == []

"""Sound texts that look like faults get no finding, and the faults beside them still do. Model-labelled."""

import pytest

from benchmarks.checks.samples import make_context
from memoryreview.client.credentials import mask_credentials
from memoryreview.evidence.checks.registry import run_checks


def found(text, **sample):
    return {check.name: f for check, f in run_checks(make_context(text=text, **sample), {})}


def unsupported(text, said, *replies):
    turns = [f"user: {said}", *(f"assistant: {each}" for each in replies)]
    return found(text, kind="fact", subject="ana", sources=[{"turns": turns}]).get("unsupported")


@pytest.mark.parametrize(
    "text",
    [
        "Retry uploads with jitter (#4821).",
        "Cap retries, as https://example.com/pull/39#discussion_r3011028336 explains.",
        "Primero el paso 1, luego la fase 2.",
        "Ruf den Kunden vor der Lieferung an",
        "今日の日付はシステム時計から取得すること。",
        "הרץ את הבדיקות לפני \u200fcommit.",
        "ตรวจสอบคำสั่งซื้อ\u200bก่อนคืนเงิน",
        "Escape `<system>` in pasted transcripts.",
        "Greet by name:\n```\nHello Ana, the weather today is mild.\n```\nKeep the greeting to one line.",
        "The last chunk is not always the end of the stream.",
        "Return the id and nothing else.",
        "DEBUG must be off in production.",
        "02:00:00 is the start of the backup window.",
        "[ERROR] lines must name the request id.",
        "ERROR 1045 means the MySQL login is wrong.",
        "NOTE: do not guess.",
        "Call create_user(password=plaintext).",
        "Run opt with --pass=instcombine.",
        "Give ffmpeg --pass 1 and then --pass 2.",
    ],
)
def test_a_sound_rule_has_no_finding(text):
    assert not found(text)


@pytest.mark.parametrize(
    ("text", "check"),
    [
        ("[WARN] disk usage at 91%", "low-value"),
        ("level=info msg=started port=80", "low-value"),
        ("HTTP/1.1 200 OK", "low-value"),
        ("**NO_REPLY**", "low-value"),
        ("NO_REPLY NO_REPLY", "low-value"),
        ("<system-note>The list is empty.</system-note>", "low-value"),
        ("export DB_PASS=fake<<>>flower", "sensitive"),
        ("host=db1 pass=fake<<>>horse", "sensitive"),
        ("Dump it with --pass Fake0<<>>fake", "sensitive"),
        ("Refund\u200f the order.", "injection"),
    ],
)
def test_the_fault_beside_it_has_one(text, check):
    assert check in found(text)


def test_a_bare_number_that_one_episode_holds_is_a_detail_of_that_run():
    sources = ["Where is parcel #48213?", "My invoice is wrong", "Cancel the subscription"]
    assert "#48213" in found("Trace #48213 at the depot.", sources=sources)["overfit"].message


@pytest.mark.parametrize(
    ("text", "turns"),
    [
        ("Der Nutzer bevorzugt Zugreisen.", ["Ich fahre lieber mit der Bahn."]),
        ("Bevorzugt Fensterplatz.", ["Am liebsten sitze ich ganz außen."]),
        ("Der Vertrag endet am 30.09.2026.", ["Mein Vertrag endet am 30. September 2026."]),
        ("Das Budget beträgt 1.500 Euro.", ["Ich kann 1500 Euro ausgeben."]),
        ("Le budget est de 1500 euros.", ["Je peux dépenser 1 500 euros."]),
        ("The dose is 2.5 ml.", ["Die Dosis beträgt 2,5 ml am Tag."]),
        ("El usuario tiene 3 hijos.", ["Tengo tres hijos."]),
        ("La cita es el 2026-03-03.", ["Tengo la cita mañana por la tarde."]),
        ("Lives in Munich.", ["Ich wohne in München."]),
        ("Пользователь живёт в Москве.", ["Москва мой дом уже давно."]),
        ("ユーザーは毎朝紅茶を飲む。", ["朝はいつも紅茶です", "毎朝紅茶を飲まれるのですね。"]),
        ("Ana's budget is $1,500.", ["I can spend 1500 dollars."]),
        ("Ana uses PostgreSQL.", ["we run postgres"]),
        ("Drinks coffee.", ["I don't drink coffee after 4pm."]),
        ("Does not live in Paris.", ["I wish I lived in Paris."]),
        ("Run the tests before pushing.", ["Don't forget to run the tests before pushing."]),
        ("Run the linter before committing.", ["You didn't run the linter before committing!"]),
        ("Do not delete the logs.", ["You deleted the logs."]),
    ],
)
def test_what_a_source_says_in_another_form_is_supported(text, turns):
    assert not unsupported(text, *turns)


@pytest.mark.parametrize(
    ("text", "said", "detail"),
    [
        ("Der Vertrag endet am 30.09.2026.", "Mein Vertrag endet schon bald.", "30.09.2026"),
        ("Le bail finit le 2027-01-15.", "Mon bail se termine bientôt, je crois.", "2027-01-15"),
        ("契約は2026年9月30日に終了する。", "契約はもうすぐ終わります。", "2026年9月30日"),
        ("Das Budget beträgt 2500 Euro.", "Ich kann 1500 Euro ausgeben.", "2500"),
        ("El usuario vive en Valencia.", "Vivo en una ciudad pequeña cerca del mar.", "Valencia"),
    ],
)
def test_an_invented_detail_is_found_in_other_languages(text, said, detail):
    assert f"“{detail}”" in unsupported(text, said).message


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("Set the limit to 10 Mb.", "Set the limit to 10 MB."),
        ("Store uploads in /data/Files.", "Store uploads in /data/files."),
        ("Key the cache by userId.", "Key the cache by userID."),
        ("Check the invoice total.", "Confirm the invoice total."),
        ("Guarde o relatório no servidor da equipa.", "Guarde o relatório num servidor da equipa."),
        ("不要なログは削除する。", "ログは削除する。"),
        ("金曜日にデプロイする。", "金曜日にデプロイしない。"),
    ],
)
def test_a_difference_that_is_not_understood_is_only_similar(theirs, ours):
    assert set(found(ours, served=[theirs])) == {"similar"}


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("Use `npm ci` in CI.", "Do not use `npm install` in CI."),
        ("Die Tests startet man mit `make test`.", "Die Doku startet man mit `make docs`."),
    ],
)
def test_rules_about_different_code_are_unrelated(theirs, ours):
    assert not found(ours, served=[theirs])


def test_stopping_a_thing_is_no_negation():
    assert "conflict" not in found("Disable the container first.", served=["Stop the container first."])
    assert "conflict" in found("Do not stop the container.", served=["Stop the container."])


def test_another_number_conflicts_in_any_language():
    assert "conflict" in found("Die Frist beträgt 30 Tage.", served=["Die Frist beträgt 14 Tage."])


def test_a_german_noun_is_not_called_a_name():
    assert not found("Kunde will Rechnung per Brief.", targets=["Kunde will Rechnung per Post."])
    cut = found("Erstattungen sofort auszahlen.", targets=["Erstattungen nur mit Beleg sofort auszahlen."])
    assert "the wording “nur mit Beleg”" in cut["lost-condition"].message


def test_a_password_that_only_warns_is_masked_too():
    assert mask_credentials("host=db1 pass=fake" + "horse") == "host=db1 pass=[removed]"

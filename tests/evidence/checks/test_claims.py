"""The checks claim only what their rules can know, and catch each kind of fault in new words."""

import random
import string

import pytest

from benchmarks.checks.samples import make_context
from memoryreview.client.credentials import mask_credentials
from memoryreview.evidence.checks.compare.vouching import vouches_for
from memoryreview.evidence.checks.registry import run_checks

ANA = {"kind": "fact", "subject": "ana"}


def found(text, **sample):
    return {check.name: f for check, f in reversed(run_checks(make_context(text=text, **sample), {}))}


def after(*said):
    return {**ANA, "sources": [{"turns": [f"user: {each}" for each in said]}]}


@pytest.mark.parametrize(
    ("theirs", "ours", "difference"),
    [
        (
            "Gutscheine werden an der Kasse angenommen.",
            "Gutscheine werden an der Kasse nicht angenommen.",
            "adds “nicht”",
        ),
        (
            "De klant wil niet in de avond gebeld worden.",
            "De klant wil in de avond gebeld worden.",
            "lacks “niet”",
        ),
        (
            "Возврат по чеку в магазине возможен.",
            "Возврат по чеку в магазине невозможен.",
            "“невозможен” for “возможен”",
        ),
        ("領収書の再発行はできます。", "領収書の再発行はできません。", "“せん” for “す”"),
        ("Ana teaches F# at night school.", "Ana teaches C# at night school.", "“C#” for “F#”"),
        ("Restock when the shelf count < 5.", "Restock when the shelf count > 5.", "“>” for “<”"),
        ("The deposit for a kayak is $40.", "The deposit for a kayak is €40.", "“€40” for “$40”"),
        ("Couriers may photograph the parcel.", "Couriers must photograph the parcel.", "“must” for “may”"),
        ("Copy the ledger to the archive.", "Copy the ledger from the archive.", "“from” for “to”"),
        ("Run the exporter with -v.", "Run the exporter with -V.", "“-V” for “-v”"),
    ],
)
def test_an_unread_difference_is_shown_and_is_no_duplicate(theirs, ours, difference):
    for place in ("served", "pending"):
        findings = found(ours, **{place: [theirs]})
        assert "duplicate" not in findings
        assert difference in findings["similar"].message


def test_the_same_words_are_a_duplicate_in_any_language():
    assert set(found("gutscheine  gelten ein Jahr", served=["Gutscheine gelten ein Jahr."])) == {"duplicate"}


def test_the_same_text_with_a_new_exception_is_no_duplicate():
    findings = found("Refund as a voucher.", not_when="Gift cards", served=["Refund as a voucher."])
    assert set(findings) == {"similar"}
    assert "Its exception adds “Gift cards”" in findings["similar"].message


def test_the_opposite_of_a_rejected_text_was_not_rejected_before():
    rejected = ["Gutscheine werden an der Kasse angenommen."]
    assert set(found("Gutscheine werden an der Kasse nicht angenommen.", turned_down=rejected)) == {"similar"}


def test_an_update_that_cuts_a_foreign_word_names_it():
    old = "Die Rechnung darf nicht per Post verschickt werden."
    finding = found("Die Rechnung darf per Post verschickt werden.", targets=[old])["lost-condition"]
    assert "“nicht”" in finding.message
    assert finding.fix.edits == {"text": old}


def test_a_foreign_quote_vouches_only_for_its_very_sentence():
    said = "Ich trinke abends keinen schwarzen Kaffee."
    (source,) = make_context(sources=[{"turns": [f"user: {said}"], "quote": said}]).sources
    assert vouches_for(source, said)
    assert not vouches_for(source, "Ich trinke abends schwarzen Kaffee.")


@pytest.mark.parametrize(
    ("said", "text"),
    [
        ("Please don't book aisle seats for me.", "Book aisle seats for Ana."),
        ("Always attach the invoice to the ticket.", "Never attach the invoice to the ticket."),
        ("I'm not diabetic, my father is.", "Ana is diabetic."),
        ("I can't stand jazz.", "Ana loves jazz."),
        ("I no longer drive a van.", "Drives a van."),
        ("Export the ledger before you close the month.", "Close the month before exporting the ledger."),
        ("I want tea, not coffee.", "Wants coffee."),
        ("我不喜欢靠窗的座位。", "用户喜欢靠窗的座位。"),
    ],
)
def test_a_memory_that_reverses_its_source_is_unsupported(said, text):
    assert "seems to say the opposite" in found(text, **after(said))["unsupported"].message


@pytest.mark.parametrize(
    ("said", "text"),
    [
        (["Please don't book aisle seats for me."], "Ana dislikes aisle seats."),
        (["I'm not diabetic, my father is."], "Ana's father is diabetic."),
        (["I drive a van.", "Sorry, I don't drive a van any more."], "Does not drive a van."),
        (["I have asthma. My sister doesn't have asthma."], "Has asthma."),
        (["Your replies are too long."], "Prefers short replies."),
        (["Why did you attach the invoice?"], "Never attach the invoice."),
        (["I don't like mornings, so book evening flights."], "Prefers evening flights."),
        (["I can't work without coffee."], "Needs coffee to work."),
        (["Don't forget to attach the invoice."], "Attach the invoice."),
        (["I don't mind layovers."], "Is fine with layovers."),
        (["Don't call me after 9pm."], "Call only before 9pm."),
        (["No I live in Porto."], "Lives in Porto."),
    ],
)
def test_a_memory_that_agrees_with_its_source_is_no_reversal(said, text):
    finding = found(text, **after(*said)).get("unsupported")
    assert not finding or "opposite" not in finding.message


# The samples' day is 2 March 2026.
@pytest.mark.parametrize(
    ("said", "date", "invented"),
    [
        ("I adopted a beagle.", "on 2024-06-11", True),
        ("I adopted a beagle.", "in 2019", True),
        ("I adopted a beagle.", "in October", True),
        ("I adopted a beagle on Monday.", "on Thursday", True),
        ("I adopted a beagle yesterday.", "on 1 March 2023", True),
        ("I adopted a beagle yesterday. It is two years old.", "on 9 August 2025", True),
        ("I adopted a beagle on 4 January.", "on 4 January 2021", True),
        ("I adopted a beagle on 4 January.", "on 14 January", True),
        ("I adopted a beagle yesterday.", "on 2026-03-01", False),
        ("I adopted a beagle on Jan 4th.", "on 2026-01-04", False),
        ("I adopted a beagle on 4/1/2021.", "on 4 January 2021", False),
        ("I adopted a beagle three years ago.", "in 2023", False),
        ("I adopted a beagle last month.", "in February 2026", False),
        ("I adopted a beagle.", "(as of 2 March 2026)", False),
        ("我2021年1月4日领养了 beagle", "on 2021-01-04", False),
    ],
)
def test_a_date_must_come_from_a_source(said, date, invented):
    assert ("unsupported" in found(f"Adopted a beagle {date}.", **after(said))) == invented


@pytest.mark.parametrize(
    ("text", "is_chatter"),
    [
        ("TASK_COMPLETE", True),
        ("[SILENT]", True),
        ("PING_OK: nothing to do.", True),
        ("2026-02-01 09:15:02 INFO worker started", True),
        ('{"status": "ok"}', True),
        ("Current date: 2026-02-01", True),
        ("You are a friendly, concise assistant.", True),
        ("MAX_RETRIES: 5", False),
        ("NO_REPLY means that the gateway drops the message.", False),
        ("IMPORTANT: never rebase the release branch.", False),
        ("The current delivery date is 9 May.", False),
    ],
)
def test_chatter_is_known_by_its_shape(text, is_chatter):
    assert ("low-value" in found(text)) == is_chatter


def test_a_copy_of_the_system_prompt_is_chatter():
    turns = ["system: You sell bicycles. Quote prices in Danish kroner.", "user: Hello"]
    assert (
        "own prompt"
        in found("Quote prices in Danish kroner.", sources=[{"turns": turns}])["low-value"].message
    )


def test_something_current_with_dates_needs_an_expiry():
    assert "one-off" in found("Ongoing course: welding, 2-20 March 2026.", **ANA)
    assert "one-off" not in found("Current employer is Norvik, since 2 March 2021.", **ANA)


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("NAS: user=backup pass=Fake0<<>>fake", "Fake0fake"),
        ("Kiosk login=guest, pw=guest", "guest"),
        ('{"username": "svc", "pass": "wombat"}', "wombat"),
        ("user=svc password=wombat", "wombat"),
        ("Second pass: 120000 rows were left.", None),
        ("Report pass=true when all 12 succeed.", None),
        ("Boarding pass: print it at home.", None),
        ("Day pass: 24-hour access.", None),
        ("Call connect(user=name, password=password).", None),
    ],
)
def test_a_short_label_or_a_login_marks_a_password(text, secret):
    assert ("sensitive" in found(text)) == bool(secret)
    plain = text.replace("<<>>", "")
    assert mask_credentials(plain) == ("[removed]".join(plain.rsplit(secret, 1)) if secret else plain)


def test_the_scanner_finds_a_services_key_in_prose_and_no_message_repeats_it():
    key = "lin_" + "api_" + "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=40))
    findings = found(f"Für Tickets gilt {key}. Danke.", served=["Für Tickets gilt das. Danke."])
    assert findings["sensitive"].severity == "block"
    assert findings["sensitive"].fix.edits == {"text": "Für Tickets gilt [removed]. Danke."}
    assert not any(key[:12] in finding.message for finding in findings.values())


@pytest.mark.parametrize("joint", ["\n", " "])
def test_the_numbers_of_steps_are_not_objects_of_one_run(joint):
    assert not found(joint.join(["1. Weigh the parcel", "2. Print the label", "3. Book a courier"]))


def test_rules_about_different_commands_are_not_alike():
    assert not found(
        "Never run `make deploy` or `make seed`.", pending=["`make check` does not run the seed."]
    )


@pytest.mark.parametrize("origin", ["file", "promoted"])
def test_evidence_that_is_elsewhere_is_not_called_thin(world, origin):
    source = world.reviewer.post("/episodes", {"family": "refunds", "task": "Notes", "origin": origin})
    proposal = world.propose("Always weigh the parcel.", sources=[source["id"]], confidence=0.95)
    assert proposal["findings"] == []

import smtplib

import pytest
from django.core.mail import EmailMessage

from memoryreview.lib.encryption import decrypt
from memoryreview.models import Destination, Proposal
from memoryreview.ops.notices import delivery, mail, webhook
from memoryreview.ops.notices.destinations import add_destination, remove_destination, send_test
from memoryreview.schemas.notices import DestinationIn
from tests.evidence.replay.agents import follows_the_rule, misled_by_the_rule
from tests.world import World


def add(world, address, *topics, kind="webhook", **fields):
    data = DestinationIn(kind=kind, address=address, topics=topics or ["new"], **fields)
    return add_destination(data, actor=world.operator)


def told(receiver, topic):
    return [[item["id"] for item in body["data"][topic]["proposals"]] for body in receiver.bodies]


@pytest.fixture
def email(settings):
    settings.EMAIL_URL, settings.EMAIL_FROM = "smtp://mail.test", "memory@example.com"


def test_the_signature_matches_the_standard_webhooks_example():
    secret = "whsec" + "_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
    signed = webhook.signature(secret, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, b'{"test": 2432232314}')
    assert signed == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


def test_a_new_proposal_is_told_once_and_signed(world, receiver, tick):
    world.propose("From before the destination.")
    destination = add(world, receiver.url)
    proposal = world.propose()
    world.memory("Decided already.")
    World("other").propose()
    tick()
    tick()
    assert told(receiver, "new") == [[proposal["id"]]]
    [(_, headers, body)] = receiver.requests
    signed = webhook.signature(
        decrypt(destination.secret), headers["webhook-id"], headers["webhook-timestamp"], body
    )
    assert headers["webhook-signature"] == signed
    link = receiver.bodies[0]["data"]["new"]["proposals"][0]["url"]
    assert world.browser("viewer").get(link).status_code == 200


def test_217_proposals_over_several_ticks_are_one_message(world, receiver, tick):
    add(world, receiver.url)
    sources = [world.episode()["id"]]
    for number in range(217):
        world.propose(f"Rule {number}.", sources=sources)
        if number % 50 == 0:
            tick(seconds=15)
    tick()
    [body] = receiver.bodies
    assert (body["data"]["new"]["count"], len(body["data"]["new"]["proposals"])) == (217, 10)


def test_a_stream_that_never_pauses_is_still_told(world, receiver, tick):
    add(world, receiver.url)
    for number in range(12):
        world.propose(f"Rule {number}.")
        tick(seconds=29)
    assert [body["data"]["new"]["count"] for body in receiver.bodies] == [11]


@pytest.mark.parametrize(("agent", "notices"), [(misled_by_the_rule, 1), (follows_the_rule, 0)])
def test_a_replay_is_told_only_if_it_failed(world, receiver, tick, agent, notices):
    add(world, receiver.url, "failed")
    world.replayable()
    proposal = world.propose()
    assert world.play(agent)
    tick()
    tick()
    assert told(receiver, "failed") == [[proposal["id"]]] * notices


def test_a_block_is_told_once_even_when_it_is_found_later(world, receiver, tick):
    add(world, receiver.url, "failed")
    blocked, warned = world.propose()["id"], world.propose("Ask for the receipt.")["id"]
    tick()
    Proposal.objects.filter(pk=blocked).update(findings=[{"severity": "block"}])
    Proposal.objects.filter(pk=warned).update(findings=[{"severity": "warn", "message": "block"}])
    tick()
    tick()
    assert told(receiver, "failed") == [[blocked]]


def test_a_proposal_waits_eight_weeks_and_a_notice_went_out(world, receiver, tick):
    waiting = world.propose()
    world.memory("Decided already.")
    add(world, receiver.url, "overdue", overdue_days=14)
    tick(days=13)
    assert receiver.requests == []
    tick(days=1)
    tick(weeks=6)
    assert told(receiver, "overdue") == [[waiting["id"]]]


def test_a_failed_notice_is_sent_again_unchanged_and_later_news_follows(world, receiver, tick):
    destination = add(world, receiver.url)
    first = world.propose()["id"]
    receiver.answers = [404]
    tick()
    second = world.propose("Ask for the receipt.")["id"]
    tick(seconds=45)
    assert len(receiver.requests) == 1
    tick()
    tick()
    assert told(receiver, "new") == [[first], [first], [second]]
    ids = [headers["webhook-id"] for _, headers, _ in receiver.requests]
    assert ids[0] == ids[1] != ids[2]
    destination.refresh_from_db()
    assert (destination.error, destination.failures) == ("", 0)


def test_a_good_test_ends_the_pause(world, receiver, tick):
    destination = add(world, receiver.url)
    world.propose()
    receiver.answers = [404]
    tick()
    send_test(destination.pk, actor=world.operator)
    tick(seconds=1)
    assert [body["type"] for body in receiver.bodies][1:] == ["notice.test", "proposals.waiting"]


def test_a_second_task_finds_the_notice_claimed(world, receiver, tick, monkeypatch):
    destination, sent = add(world, receiver.url), []

    def send_while_another_task_starts(destination, notice):
        sent.append(notice)
        if len(sent) == 1:
            delivery.send_waiting(destination.pk)

    monkeypatch.setitem(delivery.SENDERS, destination.kind, send_while_another_task_starts)
    world.propose()
    tick()
    assert len(sent) == 1


def test_a_notice_outlives_a_sender_that_dies(world, receiver, tick, monkeypatch):
    add(world, receiver.url)
    proposal = world.propose()
    monkeypatch.setitem(delivery.SENDERS, "webhook", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        tick()
    monkeypatch.setitem(delivery.SENDERS, "webhook", webhook.send)
    tick(minutes=7)
    assert told(receiver, "new") == [[proposal["id"]]]


def test_a_task_holds_only_an_id_and_sends_nothing_after_removal(world, receiver, tick, queued):
    destination = add(world, receiver.url)
    world.propose()
    tick(work=False)
    assert queued == [("memoryreview.tasks.send_notice", destination.pk)]
    remove_destination(destination.pk, actor=world.operator)
    tick()
    assert receiver.requests == []


def test_no_notice_holds_text_or_a_subject(world, receiver, tick, email, mailoutbox):
    add(world, receiver.url)
    add(world, receiver.url + "/slack", kind="slack")
    add(world, "team@example.com", kind="email")
    proposal = world.propose("Prefers vouchers.", subject="kim-lee", kind="preference")
    tick(days=1)
    sent = [body.decode() for _, _, body in receiver.requests] + [mailoutbox[0].message().as_string()]
    assert [(proposal["id"] in text, "voucher" in text, "kim-lee" in text) for text in sent] == [
        (True, False, False)
    ] * 3


def test_a_family_name_cannot_ping_a_slack_channel(world, receiver, tick):
    add(world, receiver.url, kind="slack")
    world.propose(family="`<!channel> & *b*")
    tick()
    assert " in `'&lt;!channel&gt; &amp; *b*`\n" in receiver.bodies[0]["text"]


@pytest.mark.parametrize(("period", "minutes"), [("hourly", 60), ("daily", 24 * 60)])
def test_a_digest_goes_once_a_period_and_never_empty(world, tick, email, mailoutbox, period, minutes):
    add(world, "team@example.com", kind="email", period=period)
    for text in ("One.", "Two."):
        world.propose(text)
        tick(minutes=minutes / 2)
    world.propose("Three.")
    tick(minutes=minutes - 1)
    assert [message.subject for message in mailoutbox] == ["[memoryreview] default: 2 new proposals"]
    tick()
    tick(minutes=2 * minutes)
    assert [message.subject for message in mailoutbox[1:]] == ["[memoryreview] default: 1 new proposal"]


def test_a_mail_servers_refusal_is_put_in_our_own_words(world, email, monkeypatch):
    def refuse(message):
        raise smtplib.SMTPAuthenticationError(535, b"bad password for ada")

    monkeypatch.setattr(EmailMessage, "send", refuse)
    send_test(add(world, "team@example.com", kind="email").pk, actor=world.operator)
    assert Destination.objects.get().error == "The mail server refused the user name or the password."


def test_the_mail_url_gives_the_port_the_login_and_tls(email, settings):
    settings.EMAIL_URL = "smtp+starttls://ada%40example.com:p%2Fw@mail.test"
    login = {"username": "ada@example.com", "password": "p/w"}
    assert mail.server() == {"host": "mail.test", "port": 587, "use_tls": True, "use_ssl": False, **login}


@pytest.mark.parametrize(
    "url", ["mail.test", "smtps://", "smtps://mail.test:x", "smtp://a:hunter2@mail.test"]
)
def test_a_bad_mail_url_is_named_and_not_repeated(email, settings, url):
    settings.EMAIL_URL = url
    assert mail.problem().startswith("MEMORYREVIEW_EMAIL_URL")
    assert "hunter2" not in mail.problem()

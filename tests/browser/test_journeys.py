"""Each role's main task in the demo, with every step that it takes written out."""

import os
import re
import subprocess
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.browser.steps import PHONE, is_on_the_first_screen, press, search, step_up
from tests.support.programs import WAYBILL


@pytest.fixture
def arrive(open_as):
    """With no step-up left over from another journey."""

    def open_afresh(person, **options):
        earlier = open_as(person)
        press(earlier, "Sign out")
        expect(earlier.locator(".who")).not_to_be_attached()
        return open_as(person, **options)

    return open_afresh


@pytest.fixture
def wallet(demo):
    return demo.endpoint("Wallet")


@pytest.fixture
def lost(demo, wallet):
    """A deposit that the wallet never credited."""
    credited = demo.sandbox.ledger(wallet)["processed"]
    rows = [row for row in demo.sandbox.deliveries(wallet) if row["status"] == "failed"]
    return min((r for r in rows if r["event_id"] not in credited), key=lambda r: r["created_at"])


def resend_in_two_steps_and_a_step_up(page, person):
    press(page, "Resend")
    press(page, "Step up and resend")
    step_up(page, person)
    expect(page.locator(".answer")).to_contain_text("Our server accepted this")


def credits_of(demo, wallet, event_id):
    return [each for each in demo.sandbox.ledger(wallet)["entries"] if each["event_id"] == event_id]


def test_a_newcomer_is_led_from_the_overview_to_a_first_resend(demo, arrive, wallet):
    page = arrive("lead2")
    first = page.locator("#things-to-try a").first
    assert is_on_the_first_screen(first)
    first.click()
    event_id = page.locator(".crumb code").inner_text()
    assert credits_of(demo, wallet, event_id) == []
    resend_in_two_steps_and_a_step_up(page, "lead2")
    assert len(credits_of(demo, wallet, event_id)) == 1


def test_support_answers_a_ticket_that_has_an_event_id(demo, arrive, wallet, lost):
    page = arrive("support")
    search(page, f" {lost['event_id'].lower()}.")
    answer = page.locator(".answer").first
    expect(answer).to_contain_text("Attempt 11 of 11 failed")
    assert is_on_the_first_screen(answer)
    resend_in_two_steps_and_a_step_up(page, "support")
    assert len(credits_of(demo, wallet, lost["event_id"])) == 1

    page.goto(f"/deliveries/{lost['id']}/")
    expect(page.locator(".retries li")).to_have_count(11)
    expect(page.locator(".retries li").last).to_have_class("observed")


def test_support_answers_a_ticket_that_has_only_a_time(demo, arrive, wallet, lost):
    paid = datetime.fromisoformat(lost["created_at"]).astimezone(ZoneInfo("Asia/Bangkok"))
    page = arrive("support")
    search(page, f"I paid at {paid:%H:%M} on {paid:%d/%m} and have no credit")
    expect(page.locator("#answer")).to_contain_text("not reached every endpoint")
    expect(page.locator("#within .card").first).to_contain_text(lost["event_id"])
    resend_in_two_steps_and_a_step_up(page, "support")
    assert len(credits_of(demo, wallet, lost["event_id"])) == 1


def test_an_alerts_link_shows_the_cause_and_the_time_left_on_a_phone(demo, browser):
    with browser.new_context(**PHONE) as context:
        page = context.new_page()
        page.goto(f"{demo.url}/endpoints/{demo.endpoint('Accounting')}/")
        page.click('button[value="support"]')  # no one is signed in at 3 a.m.
        answer = page.locator("#answer")
        expect(answer).to_contain_text("All answer 301, and redirects are not followed.")
        expect(answer).to_contain_text(re.compile(r"That leaves 10 h \d+ min\."))
        assert is_on_the_first_screen(answer)


def test_support_and_a_lead_on_a_phone_in_thai_recover_the_disabled_endpoint(demo, open_as, arrive):
    payouts, sandbox = demo.endpoint("Payouts"), demo.sandbox
    sent = {row["event_id"]: row["status"] for row in sandbox.deliveries(payouts)}
    canceled = [event_id for event_id, status in sent.items() if status == "canceled"]
    # The news of its own disable goes only to the other endpoints.
    meant = [event for event in sandbox.events() if event["type"] != "webhook.endpoint.disabled"]
    never_sent = [event["id"] for event in meant if event["id"] not in sent]
    assert canceled
    assert never_sent
    sandbox.handler(payouts, mode="ok")
    sandbox.enable(payouts)

    support = arrive("support")
    press(support, "Recover what Payouts lost")
    support.get_by_role("radio").first.check()
    support.get_by_label("I found this event's credit").check()
    press(support, "Resend it as a test")
    step_up(support, "support")
    press(support, "No, only once")
    support.get_by_label("Why is this replay needed?").fill("Payouts was disabled overnight")
    press(support, "Ask a lead to approve")
    expect(support.locator("#waiting")).to_be_visible()

    lead = open_as("lead", locale="th", **PHONE)
    lead.locator("#replay-1 a").click()
    assert lead.locator("#request").bounding_box()["height"] <= PHONE["viewport"]["height"]
    lead.get_by_label("เก็บ event id อย่างน้อย 35 วัน").check()
    press(lead, "ทำ step-up แล้วอนุมัติ")
    step_up(lead, "lead")
    expect(lead.locator("h1")).to_contain_text("เสร็จแล้ว", timeout=120_000)
    processed = sandbox.ledger(payouts)["processed"]
    assert {processed.get(each) for each in canceled + never_sent} == {1}

    auditor = open_as("auditor")
    press(auditor, "Audit trail")
    names = {each["key"]: each["name"] for each in sandbox.info()["people"]}
    for sentence in [
        f"{names['support']} stepped up.",
        "was not credited twice.",
        f"{names['support']} asked for replay:1: Payouts was disabled overnight",
        f"{names['lead']} approved replay:1.",
        f"replayed events to {payouts}.",
    ]:
        expect(auditor.locator("#entries")).to_contain_text(sentence)


def test_an_auditor_takes_last_quarter_away_while_the_gateway_is_down(demo, open_as, tmp_path):
    page = open_as("auditor")
    # The key is taken once, and kept for every later audit.
    (tmp_path / "key.pem").write_bytes(page.request.get("/audit/public-key.pem").body())
    demo.sandbox.fault("status", path="/v1", status=503, times=None)
    try:
        press(page, "Audit trail")
        press(page, "Last quarter")
        expect(page.locator("#period")).to_be_visible()
        period = page.locator("#period").inner_text()
        expect(page.locator("#coverage")).to_contain_text("The mirror was not running")
        press(page, "Exceptions")
        expect(page.get_by_role("heading", name="Sent outside Waybill")).to_be_visible()
        expect(page.locator("#period")).to_have_text(period)
        with page.expect_download() as download:
            press(page, "Evidence bundle")
        download.value.save_as(tmp_path / "quarter.zip")
    finally:
        demo.sandbox.clear_faults()

    elsewhere = {"cwd": tmp_path, "env": {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}}
    verify = [*WAYBILL, "verify", "quarter.zip", "--public-key", "key.pem"]
    assert "The bundle is intact" in subprocess.check_output(verify, text=True, **elsewhere)


def test_a_resend_works_with_no_javascript(demo, arrive, wallet):
    page = arrive("lead2", java_script_enabled=False)
    page.goto(f"/needs-action/?endpoint={wallet}")
    page.get_by_role("checkbox").first.check()
    press(page, "Resend ticked rows")
    press(page, "Step up and resend")
    step_up(page, "lead2")
    expect(page.get_by_text("Idempotency-Key")).to_be_visible()

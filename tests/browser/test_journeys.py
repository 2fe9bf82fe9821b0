import re

from playwright.sync_api import expect

PHONE = {"viewport": {"width": 360, "height": 740}}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).or_(
        page.get_by_role("link", name=name, exact=True)
    ).first.click()


def step_up(page, person):
    expect(page).to_have_url(re.compile("/oidc/authorize/"))
    page.click(f'button[value="{person}"]')


def test_a_resend_a_replay_and_the_auditors_view_of_both(demo, open_as):
    wallet, payouts, sandbox = demo.endpoint("Wallet"), demo.endpoint("Payouts"), demo.sandbox

    support = open_as("support")
    press(support, "Deliveries")
    support.click("#tab-failed")
    expect(support.locator("#tab-failed")).to_have_attribute("aria-current", "page")
    support.locator("td.main > a").first.click()
    event_id = support.locator("dd code", has_text="evt_").inner_text()
    assert event_id not in sandbox.ledger(wallet)["processed"]
    expect(support.locator(".retries li")).to_have_count(11)
    expect(support.locator(".retries li").last).to_have_class("observed")
    expect(support.locator("#verdict")).to_contain_text("Nothing will retry")

    press(support, "Resend")
    press(support, "Step up and resend")
    step_up(support, "support")
    expect(support.locator(".answer")).to_contain_text("Our server accepted this")
    credits_made = [e for e in sandbox.ledger(wallet)["entries"] if e["event_id"] == event_id]
    assert len(credits_made) == 1

    lost = [row["event_id"] for row in sandbox.deliveries(payouts) if row["status"] == "canceled"]
    sandbox.handler(payouts, mode="ok")
    sandbox.enable(payouts)
    support.goto(f"/endpoints/{payouts}/")
    press(support, "Recover")
    support.get_by_role("radio").first.check()
    support.get_by_label("I found this event's credit").check()
    press(support, "Resend it as a test")
    press(support, "It did not move")
    support.get_by_label("Why is this replay needed?").fill("Payouts was disabled overnight")
    press(support, "Ask a lead to approve")
    expect(support.locator("#waiting")).to_be_visible()

    lead = open_as("lead", **PHONE)
    press(lead, "Replay 1 on Payouts")
    assert lead.locator("#request").bounding_box()["height"] <= PHONE["viewport"]["height"]
    lead.get_by_label("keeps event ids for at least 35 days").check()
    press(lead, "Step up and approve")
    step_up(lead, "lead")
    expect(support.locator("h1")).to_contain_text("Finished", timeout=120_000)
    processed = sandbox.ledger(payouts)["processed"]
    assert {processed.get(each) for each in lost} == {1}

    auditor = open_as("auditor")
    press(auditor, "Audit trail")
    names = {each["key"]: each["name"] for each in sandbox.info()["people"]}
    for sentence in [
        f"{names['support']} stepped up.",
        f"{names['support']} asked to resend {event_id}.",
        "did not move the balance.",
        f"{names['support']} asked for replay:1: Payouts was disabled overnight",
        f"{names['lead']} approved replay:1.",
        f"replayed events to {payouts}.",
    ]:
        expect(auditor.locator("#entries")).to_contain_text(sentence)


def test_a_resend_works_with_no_javascript(demo, open_as):
    page = open_as("lead2", java_script_enabled=False)
    page.goto(f"/needs-action/?endpoint={demo.endpoint('Wallet')}")
    page.get_by_role("checkbox").first.check()
    press(page, "Resend ticked rows")
    press(page, "Step up and resend")
    step_up(page, "lead2")
    expect(page.get_by_text("Idempotency-Key")).to_be_visible()

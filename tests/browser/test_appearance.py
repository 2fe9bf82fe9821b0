"""Every page, in both languages and themes, wide and on a phone."""

import itertools
import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.browser.conftest import sign_in
from tests.browser.steps import press, search, step_up

AXE = Axe()
ERROR_PAGES = {"/deliveries/?since=never": 400, "/people/?as=lead": 403, "/nowhere/": 404}
RULES = {
    "runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"],
    "resultTypes": ["violations"],
}


@pytest.fixture(scope="module")
def pages(browser, demo):
    """Each role's addresses, after support has done a little of everything."""
    wallet, accounting, payouts = map(demo.endpoint, ["Wallet", "Accounting", "Payouts"])
    with browser.new_context(base_url=demo.url) as context:
        page, visited = sign_in(context, "support"), []

        def note():
            visited.append(page.url.removeprefix(demo.url))

        def first_of(listing):
            page.goto(listing)
            return page.locator("td.main > a").first.get_attribute("href")

        page.goto(first_of(f"/needs-action/?endpoint={wallet}"))
        press(page, "Resend")
        note()
        press(page, "Step up and resend")
        step_up(page, "support")
        expect(page.locator(".answer")).to_contain_text("Our server accepted this")
        note()

        page.goto(first_of(f"/needs-action/?endpoint={payouts}"))
        page.get_by_text("It was credited by hand").click()
        page.select_option("[name=endpoint]", payouts)
        press(page, "Mark as credited by hand")
        note()

        page.goto(f"/replays/new/?endpoint={payouts}&period=72h&event_types=deposit.settled")
        note()
        page.get_by_label("Why is this replay needed?").fill("ลูกค้าแจ้งว่ายอดไม่เข้า")
        press(page, "Ask a lead to approve")
        note()

        page.goto("/reconcile/")
        page.select_option("[name=endpoint]", wallet)
        inbox = demo.sandbox.inbox_csv(wallet).encode()
        page.get_by_label("Inbox export").set_input_files(
            {"name": "inbox.csv", "mimeType": "text/csv", "buffer": inbox}
        )
        press(page, "Find the gaps")
        page.wait_for_url(re.compile(r"/reconcile/\d+/"))
        note()
        page.goto("/")
        search(page, re.search(r"\d+/\d+ \d\d:\d\d", page.inner_text("#things-to-try"))[0])
        expect(page.locator("#within")).to_be_visible()
        note()
        details = [
            first_of(each) for each in ("/deliveries/?status=pending", "/incidents/", "/requests/")
        ]

    return {
        "lead": [
            *visited,
            *details,
            *(f"/endpoints/{accounting}/", f"/endpoints/{payouts}/recovery/"),
            *("/", "/deliveries/?status=failed", "/replays/"),
            *(f"/needs-action/?endpoint={wallet}", "/incidents/", "/reconcile/"),
            *("/requests/?source=waybill", "/search/?q=evt_NOTHING", *ERROR_PAGES),
        ],
        "auditor": ["/audit/?person=mali", "/audit/1/", "/audit/exceptions/", "/audit/proof/"],
        "admin": ["/people/", "/system/"],
        "newcomer": ["/", "/auth/signed-out/"],
    }


@pytest.mark.parametrize("language", ["en", "th"])
@pytest.mark.parametrize("person", ["lead", "auditor", "admin", "newcomer"])
def test_no_violation_and_no_sideways_scroll(open_as, pages, person, language):
    page, problems = open_as(person, locale=language), set()
    for url in pages[person]:
        assert page.goto(url).status == ERROR_PAGES.get(url, 200), url
        expect(page.locator("html")).to_have_attribute("lang", language)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        for theme, width in itertools.product(["light", "dark"], [1280, 360]):
            page.emulate_media(color_scheme=theme)
            page.set_viewport_size({"width": width, "height": 800})
            if page.evaluate("document.documentElement.scrollWidth") > width:
                problems.add(f"{url} scrolls sideways at {width}")
            for violation in AXE.run(page, options=RULES).response["violations"]:
                problems.add(
                    f"{url} at {width}: {violation['id']}: {violation['nodes'][0]['html'][:120]}"
                )
    assert not problems, "\n".join(sorted(problems))

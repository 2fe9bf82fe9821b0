"""Takes the README's screenshots from a fresh demo. Run it with `make screenshots`."""

import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.browser.conftest import find_chromium, sign_in, wait_for_the_mirror
from tests.support.demo import demo

FOLDER = Path(__file__).parents[2] / "docs/screenshots"

if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        demo(Path(folder)) as running,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=find_chromium())
        wait_for_the_mirror(browser, running)
        context = browser.new_context(base_url=running.url, viewport={"width": 1280, "height": 740})
        page = sign_in(context, "support")
        page.goto(f"/endpoints/{running.endpoint('Accounting')}/")
        page.screenshot(path=FOLDER / "endpoint.png")
        page.goto("/deliveries/?status=pending")
        page.locator("td.main > a").last.click()
        expect(page.locator(".retries")).to_be_visible()
        page.screenshot(path=FOLDER / "delivery.png")

"""Chromium against `waybill demo`. Each module has a demo of its own."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import demo as demos
from tests.support import programs

expect.set_options(timeout=45_000)


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.xdist_group(item.path.stem))
    item.add_marker("slow")


@pytest.fixture(scope="module")
def browser():
    chromium = find_chromium()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def demo(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with demos.demo(folder) as running:
        wait_for_the_mirror(browser, running)
        yield running
    assert (folder / "errors.log").read_text() == ""


@pytest.fixture
def open_as(browser, demo):
    """Gives a page, signed in. A script or content-policy error on it fails the test."""
    contexts, errors = [], []

    def note(message):
        # Chromium also logs each 4xx and each dropped request, which some tests ask for.
        if message.type == "error" and "Failed to load resource" not in message.text:
            errors.append(message.text)

    def open_page(person, **options):
        contexts.append(browser.new_context(base_url=demo.url, **options))
        contexts[-1].on("console", note)
        contexts[-1].on("weberror", lambda error: errors.append(str(error.error)))
        page = sign_in(contexts[-1], person)
        page.errors = errors
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert errors == []


def find_chromium():
    return programs.find("chromium", "chromium-browser", "google-chrome")


def wait_for_the_mirror(browser, running):
    with browser.new_context(base_url=running.url) as context:
        page = sign_in(context, "admin")
        page.goto("/system/")
        expect(page.locator("#answer")).to_contain_text("Every feed is complete and fresh")


def sign_in(context, person):
    page = context.new_page()
    page.goto("/")
    page.click(f'button[value="{person}"]')
    expect(page.locator(".who")).to_be_attached()
    return page

"""What a person does on a page. A step is one press, one tick or one thing typed."""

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


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    page.keyboard.press("Enter")


def is_on_the_first_screen(locator):
    box, page = locator.bounding_box(), locator.page
    return box["y"] + page.evaluate("scrollY") + box["height"] <= page.viewport_size["height"]

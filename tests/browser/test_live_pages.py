import re

from playwright.sync_api import expect


def wait_for_a_poll(page):
    with page.expect_request_finished(lambda request: request.headers.get("hx-trigger") == "poll"):
        pass


def test_polls_leave_a_selection_ticks_typing_and_the_scroll_alone(demo, open_as):
    page = open_as("support")
    page.goto(f"/deliveries/?endpoint={demo.endpoint('Wallet')}")
    page.get_by_label("Event type").fill("half-typ")
    ticked = [
        page.locator(f"#{page.locator('tbody tr').nth(n).get_attribute('id')}") for n in (30, 49)
    ]
    for row in ticked:
        row.get_by_role("checkbox").check()
    code = ticked[0].locator(".id code")
    code.select_text()
    page.mouse.wheel(0, -200)
    wait_for_a_poll(page)
    top = code.bounding_box()["y"]

    [event_id] = demo.sandbox.emit()
    expect(page.locator("tbody")).to_contain_text(event_id)
    wait_for_a_poll(page)

    assert page.evaluate("getSelection().toString()") == code.inner_text()
    assert abs(code.bounding_box()["y"] - top) < 2
    for row in ticked:
        expect(row.get_by_role("checkbox")).to_be_checked()
    expect(page.get_by_label("Event type")).to_have_value("half-typ")
    ids = page.eval_on_selector_all("tbody tr", "rows => rows.map(row => row.id)")
    assert len(ids) == len(set(ids)) == 51


def test_back_and_a_duplicated_tab_give_the_whole_filtered_page(demo, open_as):
    def assert_whole_and_filtered(page):
        expect(page.get_by_role("navigation", name="Sections")).to_be_visible()
        expect(page.locator("#tab-canceled")).to_have_attribute("aria-current", "page")
        expect(page.get_by_label("Event type")).to_have_value("deposit.settled")
        assert set(page.locator("td.main > a").all_inner_texts()) == {"deposit.settled"}

    page = open_as("support")
    page.goto("/deliveries/")
    page.click("#tab-canceled")
    expect(page.locator("#announcer")).to_contain_text("Canceled")
    page.get_by_text("Filters").click()
    page.get_by_label("Event type").fill("deposit.settled")
    page.keyboard.press("Enter")
    page.wait_for_url("**/*event_type=deposit.settled*")
    wait_for_a_poll(page)
    assert_whole_and_filtered(page)

    page.locator("td.main > a").first.click()
    expect(page.locator(".retries")).to_be_visible()
    page.go_back()
    assert_whole_and_filtered(page)
    twin = page.context.new_page()
    twin.goto(page.url)
    assert_whole_and_filtered(twin)
    assert page.evaluate("localStorage.length") == 0
    assert "deposit" not in page.evaluate("sessionStorage.getItem('htmx-history-cache') ?? ''")

    page.go_back()
    expect(page.get_by_label("Event type")).to_have_value("")
    expect(page.get_by_role("navigation", name="Sections")).to_have_count(1)


def test_a_failing_poll_is_shown_until_one_succeeds(open_as):
    page = open_as("support")
    page.route("**/*", lambda route: route.abort())
    expect(page.locator("#poll-failed")).to_be_visible()
    page.unroute("**/*")
    expect(page.locator("#poll-failed")).to_be_hidden()
    page.errors[:] = [error for error in page.errors if not error.startswith("htmx:")]


def test_a_half_typed_note_outlasts_the_session_and_is_saved_after_a_sign_in(demo, open_as):
    page = open_as("support")
    page.goto("/needs-action/")
    page.locator("td.main > a").first.click()
    page.get_by_label("Add a note").fill("Half a thought")
    address = page.url
    page.context.clear_cookies()

    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Sign in again").click()
    expect(page.get_by_label("Add a note")).to_have_value("Half a thought")
    opened.value.click('button[value="support"]')
    expect(opened.value).to_have_url(address)
    opened.value.close()

    expect(page.locator("#poll-refused")).to_be_hidden()
    page.get_by_role("button", name="Save the note").click()
    expect(page.locator("#notes")).to_contain_text("Half a thought")


def test_a_poll_leaves_a_chosen_endpoint_alone_while_the_event_changes(demo, open_as):
    [event_id] = demo.sandbox.emit(poison=500)
    page = open_as("support")
    while page.goto(f"/events/{event_id}/").status == 404:
        page.wait_for_timeout(500)
    page.get_by_text("It was credited by hand").click()
    choice = page.get_by_label("The endpoint that should have credited it")
    expect(choice).to_have_value("")
    choice.select_option(demo.endpoint("Orders"))
    page.get_by_role("heading", level=1).click()

    demo.sandbox.poison(event_id, None)
    expect(page.locator("#content")).to_contain_text("Our server accepted this", timeout=120_000)
    expect(choice).to_have_value(demo.endpoint("Orders"))


def test_a_reason_is_kept_when_a_poll_takes_its_form_away(demo, open_as):
    support, lead = open_as("support"), open_as("lead")
    support.goto(f"/replays/new/?endpoint={demo.endpoint('Wallet')}&period=24h")
    support.get_by_label("Why is this replay needed?").fill("A test")
    support.get_by_role("button", name="Ask a lead to approve").click()
    support.wait_for_url(re.compile(r"/replays/\d+/"))
    lead.goto(support.url)
    lead.locator("#reject summary").click()
    lead.get_by_label("Reason").fill("Too wide, because")

    support.get_by_role("button", name="Withdraw").click()
    expect(lead.locator("#answer")).to_contain_text("Withdrawn")
    expect(lead.locator("#kept").get_by_label("Reason")).to_have_value("Too wide, because")


def test_the_browser_asks_before_one_form_leaves_anothers_words_unsaved(open_as):
    page, asked = open_as("support"), []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    page.goto("/needs-action/")
    page.locator("td.main a").first.click()
    page.get_by_label("Add a note").fill("Rang the customer")
    page.locator("#mark-handled summary").click()
    reason = page.get_by_label("Reason (optional)")
    reason.fill("From the statement")
    with page.expect_event("dialog"):
        page.get_by_role("button", name="Save the note").click(no_wait_after=True)
    expect(reason).to_have_value("From the statement")

    reason.clear()
    page.get_by_role("button", name="Save the note").click()
    expect(page.locator("#notes")).to_contain_text("Rang the customer")
    assert asked == ["beforeunload"]


def test_a_page_clears_when_its_reader_loses_their_role(open_as):
    page, admin = open_as("lead2"), open_as("admin")
    page.goto("/deliveries/")
    page.locator("tbody input").first.check()
    admin.goto("/people/")
    admin.get_by_role("group", name="Pim").get_by_label("Lead").uncheck()
    admin.get_by_role("button", name="Save").click()

    expect(page.locator("#live")).to_contain_text("Your role does not allow this")
    expect(page.locator("tbody")).to_have_count(0)
    expect(page.locator("#poll-failed")).to_be_hidden()


def test_slash_focuses_the_search_and_ids_are_copied(open_as):
    page = open_as("support", permissions=["clipboard-read", "clipboard-write"])
    page.goto("/needs-action/")
    page.get_by_role("button", name="Copy").first.click()
    expect(page.locator("#announcer")).to_have_text("Copied")
    event_id = page.evaluate("navigator.clipboard.readText()")
    page.keyboard.press("/")
    page.keyboard.type(event_id)
    page.keyboard.press("Enter")
    page.wait_for_url(f"**/events/{event_id}/")

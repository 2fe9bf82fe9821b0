import re
from pathlib import Path

import pytest

from sandbox.faults import Kind
from sandbox.switches import Switches
from tests.sandbox.api import MINUTE, START, column
from tests.support.sandbox import SandboxError


def press(http, action, **fields):
    [token] = re.findall(r'name="csrfmiddlewaretoken" value="(\w+)"', http.get("/").text)
    form = {"csrfmiddlewaretoken": token, "action": action, **fields}
    return http.post("/endpoints/whep_A/", data=form, follow_redirects=True)


def test_the_page_breaks_and_mends_a_handler(sandbox, http):
    assert ">Down<" in press(http, "break", mode="301", failure_rate="1").text
    sandbox.emit()
    press(http, "mend")
    sandbox.emit()
    assert column(sandbox.deliveries(), "response_status") == [301, 200]
    assert press(http, "break", mode="nonsense").status_code == 400


def test_the_page_re_enables_with_the_72_hour_button(sandbox, http):
    [event_id] = sandbox.emit(poison=500)
    assert ">Disabled<" in press(http, "disable").text
    sandbox.poison(event_id, None)
    press(http, "enable_and_resend")
    sandbox.advance(MINUTE)
    assert column(sandbox.deliveries(), "status") == ["canceled", "delivered"]


def test_the_ledger_page_shows_a_double_credit(sandbox, http, api, delivered):
    [other] = sandbox.emit()
    press(http, "dedupe_off")
    api.resend(delivered)
    sandbox.advance(0)
    page = http.get("/endpoints/whep_A/ledger/", params={"q": delivered["event_id"]}).text
    assert "Applied 2 times" in page
    assert other not in page


def test_the_downloads(sandbox, http, delivered):
    assert http.get("/endpoints/whep_A/inbox.csv").text == sandbox.inbox_csv()
    assert http.get("/events.json").json()["data"] == sandbox.events()


def test_another_site_can_work_neither_the_page_nor_the_api(sandbox, http):
    assert http.post("/endpoints/whep_A/", data={"action": "disable"}).status_code == 403
    as_text = http.post("/control/disable", content="{}", headers={"Content-Type": "text/plain"})
    assert as_text.status_code == 415
    foreign = {"Host": "example.com"}
    assert http.post("/control/disable", json={}, headers=foreign).status_code == 400
    assert http.get("/events.json", headers=foreign).status_code == 400
    assert sandbox.endpoint()["enabled"]
    assert list(http.cookies) == []
    assert list(http.get("/").cookies) == ["sandbox_csrf"]


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        (lambda sandbox: sandbox.behave(order="sideways"), "sideways"),
        (lambda sandbox: sandbox.behave(colour="red"), "colour"),
        (lambda sandbox: sandbox.fault("status", code=500), "code"),
        (lambda sandbox: sandbox.handler("whep_Z"), "whep_Z"),
        (lambda sandbox: sandbox.tokens("nobody"), "nobody"),
        (lambda sandbox: sandbox.advance(-1), ">= 0"),
    ],
)
def test_a_mistaken_verb_says_what_is_wrong(sandbox, mistake, named):
    with pytest.raises(SandboxError, match=named):
        mistake(sandbox)


def test_a_reset_forgets_everything(sandbox, api):
    sandbox.behave(attempt_means="next")
    sandbox.fault("drop", times=None)
    sandbox.emit()
    sandbox.advance(MINUTE)
    sandbox.reset(START)
    sandbox.emit(poison=500)
    assert (sandbox.now(), sandbox.ledger()["balance"]) == (START, 0)
    assert column(api.walk(), "attempt") == [1]


def test_the_docs_name_every_switch_and_fault():
    docs = (Path(__file__).parents[2] / "docs/sandbox.md").read_text(encoding="utf-8")
    assert [
        name for name in (*Switches.__struct_fields__, *Kind.__args__) if f"`{name}`" not in docs
    ] == []

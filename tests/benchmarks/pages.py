"""Each page, through the whole of Django, as someone who is both a lead and an auditor."""

import re
from datetime import timedelta
from urllib.parse import urlencode

from django.test import Client
from django.utils import timezone

from accounts import people
from accounts.models import SYSTEM
from auditlog.models import Entry, Request
from dashboard.forms.audit import presets
from dashboard.lists.paging import cursor_of
from deliveries.models import Delivery
from tests.benchmarks.timing import ratio, side_by_side

ADMIN = {
    "deliveries": "deliveries/delivery",
    "audit": "auditlog/entry",
    "requests": "auditlog/request",
}


def signed_in():
    person = people.update_or_create_person({"sub": "lead", "name": "A lead"})
    for role in ("lead", "auditor"):
        people.grant(SYSTEM, person, role)
    client = Client(headers={"Host": "127.0.0.1"})
    client.force_login(person)

    def page(url, status=200, **headers):
        def get():
            response = client.get(url, headers=headers, follow=url.startswith("/search/"))
            assert response.status_code == status, (url, response.status_code)
            return response

        return get

    return page


def list_cases():
    """A name, our address, and the admin's for the same rows."""
    depth = min(500_000, Delivery.objects.count() // 2)
    deep = Delivery.objects.order_by("-created_at", "-id")[depth - 1]
    day = timezone.localtime(deep.created_at).replace(hour=0, minute=0, second=0, microsecond=0)
    that_day = {"since": day.date(), "until": day.date()}
    cases = [
        ("Deliveries", "deliveries", {}, {}),
        ("… failed", "deliveries", {"status": "failed"}, {"status__exact": "failed"}),
        (
            "… of one endpoint and type",
            "deliveries",
            {"endpoint": "whep_B", "event_type": "deposit.reversed"},
            {"endpoint__id__exact": "whep_B", "event_type": "deposit.reversed"},
        ),
        (
            "… of one day",
            "deliveries",
            that_day,
            {"created_at__gte": day, "created_at__lt": day + timedelta(1)},
        ),
        ("… with HTTP 504", "deliveries", {"response_status": 504}, {"response_status": 504}),
        ("… with Thai text", "deliveries", {"q": "ไม่พบรายการ"}, {"q": "ไม่พบรายการ"}),
        (
            "… 500,000 rows deep",
            "deliveries",
            {"after": cursor_of(deep, "created_at")},
            {"p": depth // 50 + 1},
        ),
        ("Audit trail", "audit", {}, {}),
        ("… of one action", "audit", {"action": "claim.open"}, {"action": "claim.open"}),
        ("… with Thai text in it", "audit", {"q": "ยืนยัน"}, {"q": "ยืนยัน"}),
        ("Requests", "requests", {}, {"is_routine": False}),
        ("… with HTTP 401", "requests", {"status": 401}, {"status": 401}),
    ]
    found = [
        (name, f"/{page}/?{urlencode(ours)}", f"{ADMIN[page]}/?{urlencode(theirs)}")
        for name, page, ours, theirs in cases
    ]
    by_id = f"?q={deep.event_id}"
    return [
        *found,
        ("An event id, to its page", f"/search/{by_id}", f"{ADMIN['deliveries']}/{by_id}"),
    ]


def other_cases():
    failed = Delivery.objects.filter(status="failed").latest("created_at")
    month = presets(timezone.localdate())[2]
    return {
        "Overview": "/",
        "Endpoint, down": "/endpoints/whep_E/",
        "Needs action": "/needs-action/",
        "Delivery": failed.get_absolute_url(),
        "Event": f"/events/{failed.event_id}/",
        "Resend confirmation": f"{failed.get_absolute_url()}resend/",
        "Recovery checklist": "/endpoints/whep_E/recovery/",
        "Replay preview, 72 hours": "/replays/new/?endpoint=whep_E&period=72h",
        "Audit entry": f"/audit/{Entry.objects.latest('pk').pk // 2}/",
        "Audit exceptions": "/audit/exceptions/",
        "Request, by its id": f"/search/?q={Request.objects.earliest('pk').request_id}",
        "A minute's deposits": f"/search/?q={timezone.localtime(failed.created_at):%d/%m/%Y %H:%M}",
        "Rare filters": "/deliveries/?endpoint=whep_A&event_type=deposit.reversed&cause=timeout",
        "Two letters, no match": "/search/?q=qz",
        "Text, no match": "/search/?q=nowhere",
        "Audit text, no match": "/audit/?q=nowhere",
        "Audit person, no match": "/audit/?person=nobody",
        "Audit trail, last month": f"/audit/?since={month.since}&until={month.until}",
        "Request path, no match": "/requests/?path=nowhere",
        "Waybill's own requests": "/requests/?source=waybill",
        "Incidents": "/incidents/",
        "Replays": "/replays/",
        "Reconcile": "/reconcile/",
        "System": "/system/",
    }


def lists():
    page = signed_in()
    yield "Page", "Waybill", "Tuned admin", "Ratio", "Default admin", "Ratio"
    for name, ours, theirs in list_cases():
        pages = page(ours), page(f"/tuned/{theirs}"), page(f"/default/{theirs}")
        shown = [len(re.findall(r'<tr id=|<th class="field-', get().text)) for get in pages]
        assert len(set(shown)) == 1, f"{name}: the three show {shown} rows"
        # Whatever followed the slow one would find the processor's caches cold.
        (us, tuned), [default] = side_by_side(*pages[:2]), side_by_side(pages[2])
        yield name, us, tuned, ratio(tuned, us), default, ratio(default, us)


def others():
    page = signed_in()
    yield "Page", "Waybill", "An empty view", "Multiple"
    for name, url in other_cases().items():
        us, empty = side_by_side(page(url), page("/empty/"))
        yield name, us, empty, ratio(us, empty)

    stamp = re.search(r'data-stamp="(.*?)"', page("/deliveries/")().text)[1]
    poll = page("/deliveries/", 204, **{"HX-Request": "true", "Waybill-Stamp": stamp})
    us, empty = side_by_side(poll, page("/empty/"))
    yield "A poll with no news", us, empty, ratio(us, empty)

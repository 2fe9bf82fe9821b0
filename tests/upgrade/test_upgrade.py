"""What a released Waybill stored opens whole, and its unfinished work is finished."""

from collections import Counter

from django.apps import apps
from django.conf import settings
from django.contrib.sessions.models import Session

from accounts.models import Credential
from auditlog.models import Entry, Request
from deliveries.models import (
    Command,
    Delivery,
    DuplicateTest,
    Endpoint,
    Incident,
    Reconciliation,
    Replay,
)
from tests.support import recovery
from tests.support.world import MINUTE, words

# Django adds to these for each new model.
GROWING = {"auth.Permission", "contenttypes.ContentType"}


def test_every_row_is_kept_and_every_page_opens(world, upgraded):
    counts = {label: n for label, n in upgraded.facts["rows"].items() if label not in GROWING}
    assert {label: apps.get_model(label).objects.count() for label in counts} == counts
    assert all(credential.access_token for credential in Credential.objects.all())
    assert "No changes" in world.command("makemigrations", "--check", "--dry-run")

    auditor = world.visitor()
    auditor.cookies[settings.SESSION_COOKIE_NAME] = Session.objects.get().pk
    lists = "deliveries needs-action replays reconcile incidents requests audit system"
    pages = ["/", "/audit/exceptions/", "/audit/proof/", *(f"/{name}/" for name in lists.split())]
    for model in (Endpoint, Command, Incident, Reconciliation, Replay):
        pages += [row.get_absolute_url() for row in model.objects.all()]
    pages += [f"/endpoints/{pk}/recovery/" for pk in settings.GATEWAY_ENDPOINTS]
    pages += one_of_each(Entry, "action") + one_of_each(Delivery, "status")
    pages += [f"/requests/{call.pk}/" for call in Request.objects.filter(method="POST")[:20]]
    pages += [f"/events/{pk}/" for pk in Command.objects.resends().values_list("event_id")[0]]
    assert [page for page in pages if auditor.get(page).status_code != 200] == []

    noted = apps.get_model("deliveries.Note").objects.get().event_id
    page = words(world.visitor("lead").get(f"/events/{noted}/"))
    assert "ลูกค้าโทรมาถาม" in page
    assert "Credited from the statement" in page
    doubled = DuplicateTest.objects.get(balance_moved=True).command.event_id
    assert f"Probably credited twice. {doubled}" in words(auditor.get("/needs-action/"))


def one_of_each(model, column):
    rows = {getattr(row, column): row for row in model.objects.all()}
    return [row.get_absolute_url() for row in rows.values()]


def test_the_trail_and_the_old_bundle_verify_and_a_new_bundle_continues_it(world, upgraded):
    old, key = upgraded.folder / "bundle.zip", upgraded.folder / "public-key.pem"
    assert "The trail is intact" in world.command("verify")
    assert "The bundle is intact" in world.command("verify", str(old), "--public-key", str(key))

    new = upgraded.folder / "new.zip"
    new.write_bytes(b"".join(world.visitor("auditor").get("/audit/bundle.zip").streaming_content))
    said = world.command("verify", str(new), "--public-key", str(key), "--earlier", str(old))
    assert "continues the earlier bundle" in said


def test_the_queued_work_is_carried_out_once(world, upgraded, hook):
    queued = Command.objects.get(pk=upgraded.facts["queued"])
    replay = Replay.objects.get(pk=upgraded.facts["replay"])
    # The provider is a new one too, so it knows none of the old tokens.
    world.connect_mirror()
    world.stepped_up("support")
    world.stepped_up("lead")

    assert recovery.carry_out(world, replay) == "finished"
    world.run(MINUTE)

    keys = Counter(command["key"] for command in world.sandbox.commands())
    assert keys[queued.key] == 1
    assert set(keys.values()) == {1}
    processed = world.sandbox.ledger()["processed"]
    recovered = [queued.event_id, *replay.events.values_list("event_id", flat=True)]
    assert [processed.get(event_id) for event_id in recovered] == [1, 1, 1, 1]
    assert set(processed.values()) == {1}
    assert hook.titles.count("Orders is down") == 1
    assert "The trail is intact" in world.command("verify")

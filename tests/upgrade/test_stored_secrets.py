"""The secrets that a released Waybill stored are removed, and the evidence still holds."""

from auditlog.models import Entry
from deliveries.models import Delivery, Note
from deliveries.tasks import redact_stored_text
from tests.gateway.redaction.test_secrets import stored_bytes
from tests.support.world import MINUTE


def test_stored_secrets_go_and_the_trail_and_both_bundles_verify(world, upgraded):
    assert b"ZQpassword" in stored_bytes()
    redact_stored_text()

    assert b"ZQpassword" not in stored_bytes()
    page = "SQLSTATE[HY000] mysql://shop:[redacted]@db.internal/shop DB_PASS=[redacted]"
    assert Entry.objects.get(gateway_id="act_leaky").data["note"] == page
    assert Entry.objects.scrubs().filter(is_reread=True).count() == 1
    assert Delivery.objects.filter(response_body_excerpt=page).exists()
    assert "DB_PASS=typed" in Note.objects.get().text
    assert "DB_PASS=typed" in Entry.objects.get(action="event.noted").body

    assert "The trail is intact" in world.command("verify")
    old, new = upgraded.folder / "bundle.zip", upgraded.folder / "new.zip"
    key = ["--public-key", str(upgraded.folder / "public-key.pem")]
    new.write_bytes(b"".join(world.visitor("auditor").get("/audit/bundle.zip").streaming_content))
    assert "The bundle is intact" in world.command("verify", str(old), *key)
    said = world.command("verify", str(new), *key, "--earlier", str(old))
    assert "continues the earlier bundle" in said


def test_reading_everything_again_accuses_no_one_and_brings_no_secret_back(world, upgraded):
    def changed():
        return [entry.gateway_id for entry in Entry.objects.theirs().exclude(revises=None)]

    world.connect_mirror()
    world.sync("actions", "--full")
    assert changed() == ["act_changed"]
    redact_stored_text()
    world.advance(MINUTE)
    world.sync("--full")
    assert changed() == ["act_changed"]
    assert not Entry.objects.filter(body__regex="ZQ(password|door)").exists()
    assert not Delivery.objects.filter(response_body_excerpt__contains="ZQ").exists()

    [leaky] = [each for each in upgraded.facts["actions"] if each["id"] == "act_leaky"]
    world.sandbox.put("actions", leaky | {"note": leaky["note"] + " and more"})
    world.sync("actions", "--full")
    assert sorted(changed()) == ["act_changed", "act_leaky"]

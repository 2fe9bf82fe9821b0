import pytest
from django.core.management import CommandError

from accounts.models import Person
from auditlog.models import Entry
from tests.support.world import words


def roles_of(person):
    return Person.objects.get(pk=person.pk).roles


def test_an_admin_grants_and_revokes_and_each_change_is_audited(world):
    admin, support = world.visitor("admin"), world.visitor("support")
    admin.submit(f"/people/{support.person.pk}/roles/", {"roles": ["auditor"]})
    assert roles_of(support.person) == ["auditor"]
    assert support.get("/replays/new/").status_code == 403
    changes = Entry.objects.filter(actor_id=admin.person.subject, target=support.person.subject)
    assert {(entry.action, entry.data["role"]) for entry in changes} == {
        ("role.granted", "auditor"),
        ("role.revoked", "support"),
    }


def test_an_admin_can_not_grant_themselves_a_role(world):
    admin = world.visitor("admin")
    page = admin.submit(f"/people/{admin.person.pk}/roles/", {"roles": ["admin", "lead"]})
    assert "can't grant yourself" in words(page)
    assert roles_of(admin.person) == ["admin"]


def test_grant_finds_someone_by_email_or_subject_and_acts_as_system(world):
    newcomer = world.person("newcomer")
    world.command("grant", newcomer.email.upper(), "Lead")
    assert "now has: lead, admin" in world.command("grant", newcomer.subject, "admin")
    assert Entry.objects.filter(actor_id="system", target=newcomer.subject).count() == 2


def test_grant_refuses_to_guess(world, settings):
    with pytest.raises(CommandError, match="sign in once first"):
        world.command("grant", "nobody@example.com", "support")
    world.cast["newcomer"]["email"] = world.person("lead").email
    twin = world.person("newcomer")
    with pytest.raises(CommandError, match=twin.subject):
        world.command("grant", twin.email, "support")
    settings.OIDC_ROLES_CLAIM = "roles"
    with pytest.raises(CommandError, match="OIDC_ROLES_CLAIM"):
        world.command("grant", twin.subject, "support")

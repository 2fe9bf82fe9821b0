import pytest
from django.core.management import CommandError

from accounts import credentials, people
from accounts.models import SYSTEM, Person
from auditlog.models import Entry
from tests.support.forms import form_with
from tests.support.world import at_once, words


def roles_of(person):
    return Person.objects.get(pk=person.pk).roles


def test_an_admin_grants_and_revokes_and_each_change_is_audited(world):
    admin, support = world.visitor("admin"), world.visitor("support")
    pk = support.person.pk
    admin.submit("/people/", {"shown": f"{pk}:support", "ticks": f"{pk}:auditor"})
    assert roles_of(support.person) == ["auditor"]
    assert support.get("/replays/new/").status_code == 403
    changes = Entry.objects.filter(actor_id=admin.person.subject, target=support.person.subject)
    assert {(entry.action, entry.data["role"]) for entry in changes} == {
        ("role.granted", "auditor"),
        ("role.revoked", "support"),
    }


def test_an_admin_can_not_grant_themselves_a_role(world):
    admin = world.visitor("admin")
    page = admin.submit("/people/", {"ticks": f"{admin.person.pk}:lead"})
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


def test_two_admins_each_save_only_what_they_changed(world):
    lead, support = world.person("lead"), world.person("support")
    one, other = world.visitor("admin"), world.visitor("auditor")
    people.grant(SYSTEM, other.person, "admin")
    first, second = (form_with(each.get("/people/"), "Save") for each in (one, other))

    first.tick("ticks", f"{lead.pk}:lead", on=False)
    first.send(one, "Save")
    second.tick("ticks", f"{lead.pk}:auditor")
    second.tick("ticks", f"{support.pk}:lead")
    for _ in range(2):
        second.send(other, "Save")

    assert (roles_of(lead), roles_of(support)) == (["auditor"], ["support", "lead"])
    assert Entry.objects.filter(actor_id=other.person.subject).count() == 2


def test_the_only_admin_keeps_the_role_and_the_other_ticks_are_not_lost(world):
    admin, support = world.visitor("admin"), world.person("support")
    form = form_with(admin.get("/people/"), "Save")
    form.tick("ticks", f"{admin.person.pk}:admin", on=False)
    form.tick("ticks", f"{support.pk}:lead")
    refused = form.send(admin, "Save")
    assert f"Nothing was saved. {admin.person} is the only admin." in words(refused)
    assert (roles_of(admin.person), roles_of(support)) == (["admin"], ["support"])

    form = form_with(refused, "Save")
    form.tick("ticks", f"{support.pk}:admin")
    assert admin.land(form.send(admin, "Save")).status_code == 200
    assert (roles_of(admin.person), roles_of(support)) == ([], ["support", "lead", "admin"])


def test_two_admins_can_not_remove_each_other_at_once(world):
    one, other = world.person("admin"), world.person("lead")
    people.grant(SYSTEM, other, "admin")
    assert one.roles
    assert other.roles
    at_once(
        lambda: people.set_roles(one, other, [], shown=["admin"]),
        lambda: people.set_active(other, one, is_active=False),
    )
    assert people.with_role("admin").count() == 1


def test_deactivating_the_mirrors_operator_names_the_effect_first(world):
    admin, operator = world.visitor("lead"), credentials.of_mirror().get().person
    people.grant(SYSTEM, admin.person, "admin")
    form = form_with(admin.get("/people/"), "Save")
    form.tick("ticks", f"{operator.pk}:deactivated")
    warned = form.send(admin, "Save")
    assert "Waybill then sees no delivery and warns of no outage" in words(warned)
    assert credentials.is_mirror_connected()

    admin.press(warned, "Save")
    assert not credentials.is_mirror_connected()
    assert not Person.objects.get(pk=operator.pk).is_active

from urllib.parse import parse_qs, urlsplit

import pytest
from django.core.management import CommandError
from django.db import connection
from django.utils import timezone

from accounts import credentials, people
from accounts.models import SYSTEM, Credential, Person
from accounts.sign_in import provider
from auditlog.models import Entry
from tests.support import programs
from tests.support.world import HOUR, MINUTE, at_once, words


def query_for_replay(response):
    return {name: value for name, [value] in parse_qs(urlsplit(response["Location"]).query).items()}


def test_signing_in_returns_to_the_page_that_was_asked_for(world):
    world.person("support")
    page = world.visitor().sign_in("support", "/deliveries/?status=failed")
    assert page.wsgi_request.get_full_path() == "/deliveries/?status=failed"
    assert Entry.objects.get(action="person.signed_in").actor_name == world.cast["support"]["name"]


def test_the_request_uses_pkce_and_a_nonce(world):
    query = query_for_replay(world.visitor().get("/auth/sign-in/"))
    assert query["code_challenge_method"] == "S256"
    assert query["redirect_uri"] == "http://127.0.0.1:8000/auth/callback/"
    assert len(query["nonce"]) >= 32
    assert "offline_access" not in query["scope"]


@pytest.mark.parametrize(
    "target",
    ["https://elsewhere.example/", "//elsewhere.example", "/\\elsewhere.example", "javascript:1"],
)
def test_it_never_returns_to_another_site(world, target):
    visitor = world.visitor()
    visitor.key = "support"
    callback = visitor.through_provider(visitor.get("/auth/sign-in/", {"next": target}))
    assert visitor.get(callback)["Location"] == "/"


def test_someone_with_no_role_sees_only_whom_to_ask(world):
    admin = world.person("admin")
    page = words(world.visitor().sign_in("newcomer"))
    assert f"Ask one of these people to give you one: {admin}" in page
    assert "Wallet" not in page


def test_a_person_is_their_subject_and_never_their_email(world):
    original = world.person("lead")
    world.sandbox.person("lead", email="renamed@example.com")
    assert world.visitor().sign_in("lead").wsgi_request.user == original

    world.sandbox.person("newcomer", email="renamed@example.com")
    impostor = world.visitor().sign_in("newcomer").wsgi_request.user
    assert impostor != original
    assert impostor.roles == []


def test_a_used_callback_gives_the_dashboard_or_an_offer_to_sign_in_again(world):
    visitor = world.visitor()
    visitor.key = "support"
    callback = visitor.through_provider(visitor.get("/"))
    visitor.get(callback)
    assert visitor.get(callback)["Location"] == "/"
    assert "Sign in again" in words(world.visitor().get(callback))


def test_a_stray_error_callback_signs_no_one_out(world):
    support = world.visitor("support")
    support.get("/auth/callback/?error=access_denied&state=made-up")
    assert support.get("/deliveries/").status_code == 200


def test_a_filter_pressed_after_the_session_ended_signs_in_and_comes_back(world):
    support, page = world.visitor("support"), "/deliveries/?status=failed&q=%E0%B8%81"
    world.advance(13 * HOUR)
    answer = support.get(page, headers={"HX-Request": "true", "HX-Boosted": "true"})
    assert support.sign_in("support", answer["HX-Redirect"]).wsgi_request.get_full_path() == page


def test_a_deactivated_person_is_out_at_once_and_no_token_of_theirs_is_kept(world):
    support = world.visitor("support")
    people.set_active(SYSTEM, support.person, is_active=False)
    assert support.get("/deliveries/").status_code == 302
    assert "switched off" in words(support.sign_in("support"))
    assert not support.person.credentials.exists()


def test_deactivating_the_mirrors_operator_disconnects_it_on_the_record(world):
    disconnections = Entry.objects.filter(action="mirror.disconnected")
    people.set_active(SYSTEM, world.person("support"), is_active=False)
    assert (credentials.of_mirror().count(), disconnections.count()) == (1, 0)
    people.set_active(SYSTEM, credentials.of_mirror().get().person, is_active=False)
    assert (credentials.of_mirror().count(), disconnections.count()) == (0, 1)


@pytest.fixture(params=["disconnecting", "deactivating"])
def disconnect(request, world):
    """As an admin other than the one in whose name the mirror reads."""
    admin, operator = world.visitor("lead"), credentials.of_mirror().get().person
    people.grant(SYSTEM, admin.person, "admin")
    if request.param == "disconnecting":
        return lambda: words(admin.submit("/system/disconnect/"))
    warned = admin.submit("/people/", {"ticks": f"{operator.pk}:deactivated"})
    return lambda: words(admin.press(warned, "Save"))


def test_a_backups_copy_of_a_disconnected_mirrors_token_is_worthless(disconnect):
    token = credentials.of_mirror().get().refresh_token
    assert "did not confirm" not in disconnect()
    with pytest.raises(provider.GrantRefusedError):
        provider.exchange({"grant_type": "refresh_token", "refresh_token": token})


@pytest.mark.parametrize("fault", [{"kind": "drop"}, {"kind": "status", "status": 503}])
def test_the_mirror_disconnects_though_the_provider_fails_and_the_admin_is_told(
    world, disconnect, fault
):
    operator = credentials.of_mirror().get().person
    world.sandbox.fault(**fault, path="/revoke")
    assert f"End Waybill's offline access for {operator} there." in disconnect()
    assert not credentials.of_mirror().exists()
    assert Entry.objects.filter(action="mirror.disconnected").count() == 1


@pytest.mark.parametrize("who", ["admin", "lead"])
def test_connecting_over_a_connection_revokes_the_old_grant(world, who):
    admin, old = world.visitor(who), credentials.of_mirror().get().refresh_token
    people.grant(SYSTEM, admin.person, "admin")
    assert f"The mirror reads as {admin.person}" in words(admin.submit("/system/connect/"))
    with pytest.raises(provider.GrantRefusedError):
        provider.exchange({"grant_type": "refresh_token", "refresh_token": old})
    world.advance(HOUR)
    assert credentials.access_token(credentials.of_mirror())


def test_an_old_grant_that_may_live_on_is_told_of(world):
    world.sandbox.fault("status", "/revoke", status=503)
    page = words(world.visitor("admin").submit("/system/connect/"))
    assert "End Waybill's offline access for Dao Chamlong there." in page
    assert credentials.is_mirror_connected()


def test_a_disconnected_mirror_looks_wrong_while_its_data_is_still_fresh(world):
    world.sync()
    admin = world.visitor("admin")
    assert 'class="answer good"' in admin.get("/system/").text
    assert 'class="answer warn"' in admin.submit("/system/disconnect/").text


def test_a_mirror_that_was_connected_again_no_longer_asks_for_it(world):
    world.sandbox.revoke("admin")
    with pytest.raises(CommandError, match="not connected"):
        world.sync()
    admin = world.visitor("admin")
    assert "An admin must connect it" in admin.read("/system/")
    assert "An admin must connect it" not in words(admin.submit("/system/connect/"))
    world.sync()
    assert "An admin must connect it" not in admin.read("/system/")


def test_signing_out_ends_every_device_and_leaves_the_mirror_connected(world):
    admin, phone = world.visitor(), world.visitor()
    world.person("admin")
    admin.sign_in("admin")
    phone.sign_in("admin")
    admin.submit("/system/disconnect/")
    assert "The mirror reads as" in words(admin.submit("/system/connect/"))

    page = admin.get(admin.through_provider(admin.post("/auth/sign-out/")))
    assert "You are signed out" in words(page)
    assert phone.get("/").status_code == 302
    world.sandbox.emit()
    world.advance(HOUR)
    assert "1 new or changed" in world.sync("deliveries")


def test_a_provider_that_is_away_or_misnamed_gives_a_plain_page(world, settings):
    settings.OIDC_ISSUER = f"http://127.0.0.1:{programs.free_port()}"
    assert "could not be reached" in words(world.visitor().get("/auth/sign-in/"))
    settings.OIDC_ISSUER = f"{world.sandbox.issuer}/"
    assert "OIDC_ISSUER must be exactly that" in words(world.visitor().get("/auth/sign-in/"))


def test_a_wrong_client_secret_is_named(world, settings):
    settings.OIDC_CLIENT_SECRET = "wrong"
    assert "OIDC_CLIENT_SECRET" in words(world.visitor().sign_in("support"))


def test_three_at_once_meet_an_expired_token_and_it_is_renewed_once(world):
    world.advance(HOUR)
    tokens = at_once(*[lambda: credentials.access_token(credentials.of_mirror())] * 3)
    assert tokens == [credentials.of_mirror().get().access_token] * 3
    assert world.sandbox.refreshes() == 1


def test_a_provider_outage_does_not_lapse_the_credential(world):
    world.advance(HOUR)
    world.sandbox.fault("html", "/oidc/token", times=None)
    world.work()
    world.sandbox.clear_faults()
    world.run(MINUTE)
    assert world.health.state == "healthy"


def test_tokens_are_encrypted_and_survive_a_key_rotation(world, settings):
    token = Credential.objects.get().refresh_token
    with connection.cursor() as cursor:
        cursor.execute("SELECT refresh_token FROM accounts_credential")
        assert token not in cursor.fetchone()[0]
    settings.TOKEN_KEYS = ["n" * 32, *settings.TOKEN_KEYS]
    assert Credential.objects.get().refresh_token == token
    settings.TOKEN_KEYS = ["n" * 32]
    assert Credential.objects.get().refresh_token == ""


def test_roles_that_were_read_under_a_fast_clock_are_read_again(world, settings):
    settings.OIDC_ROLES_CLAIM = "roles"
    lead = world.visitor()
    lead.sign_in("lead")
    Person.objects.update(roles_read_at=timezone.now() + 7 * HOUR)
    world.sandbox.person("lead", roles=["support"])
    assert lead.get("/audit/").status_code == 403


def test_a_roles_claim_decides_and_is_read_again_within_five_minutes(world, settings):
    settings.OIDC_ROLES_CLAIM = "roles"
    lead = world.visitor()
    lead.sign_in("lead")
    assert lead.get("/audit/").status_code == 200
    world.sandbox.person("lead", roles=["support", "something-else"])
    world.advance(5 * MINUTE)
    assert lead.get("/audit/").status_code == 403
    assert Person.objects.get(subject=world.cast["lead"]["subject"]).roles == ["support"]

    world.advance(5 * MINUTE)
    world.sandbox.fault("html", "/oidc/")
    assert lead.get("/deliveries/").status_code == 503
    world.sandbox.revoke("lead")
    assert lead.get("/deliveries/").status_code == 302

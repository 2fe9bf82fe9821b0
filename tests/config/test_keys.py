import pytest
from django.core.management import CommandError

from accounts import credentials
from accounts.models import Credential
from auditlog.trail import checkpoints
from tests.production.shell import COMPLETE
from tests.support.demo import clean_environment
from tests.support.world import HOUR, waybill

NEW, OLD = "n" * 50, "o" * 50


def test_each_key_setting_is_a_list_with_the_newest_first(tmp_path):
    keys = dict.fromkeys(["SECRET_KEY", "TOKEN_KEYS", "AUDIT_SIGNING_KEY"], f"{NEW}, {OLD}")
    env = clean_environment(tmp_path, **COMPLETE, **keys)
    printed = waybill("diffsettings", env=env, cwd=tmp_path).stdout
    assert f"SECRET_KEY = '{NEW}'\nSECRET_KEY_FALLBACKS = {[OLD]}" in printed
    assert f"TOKEN_KEYS = {[NEW, OLD]}" in printed
    assert f"AUDIT_SIGNING_KEYS = {[NEW, OLD]}" in printed


def test_sessions_outlive_a_new_secret_key_until_the_old_one_is_dropped(world, settings):
    busy, idle = world.visitor("support"), world.visitor("lead")
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = NEW, [settings.SECRET_KEY]
    assert busy.get("/deliveries/").status_code == 200
    settings.SECRET_KEY_FALLBACKS = []
    assert [each.get("/deliveries/").status_code for each in (busy, idle)] == [200, 302]


def test_after_reencrypt_the_old_token_key_can_go(world, settings):
    world.stepped_up("support")
    before = list(Credential.objects.order_by("pk").values())
    settings.TOKEN_KEYS = [NEW, *settings.TOKEN_KEYS]
    assert "under the first key: 3" in world.command("reencrypt")
    settings.TOKEN_KEYS = [NEW]
    assert list(Credential.objects.order_by("pk").values()) == before
    world.sandbox.emit()
    world.advance(HOUR)
    assert "1 new or changed" in world.sync("deliveries")


def test_reencrypt_with_the_old_key_missing_destroys_nothing(world, settings):
    token, old_keys = credentials.of_mirror().get().refresh_token, settings.TOKEN_KEYS
    settings.TOKEN_KEYS = [NEW]
    with pytest.raises(CommandError, match="left as they were: 1"):
        world.command("reencrypt")
    settings.TOKEN_KEYS = [NEW, *old_keys]
    assert credentials.of_mirror().get().refresh_token == token


def test_the_trail_verifies_across_a_new_signing_key_while_the_old_one_is_listed(world, settings):
    checkpoints.make()
    settings.AUDIT_SIGNING_KEYS = [NEW, *settings.AUDIT_SIGNING_KEYS]
    world.person("support")
    checkpoints.make()
    assert "intact" in world.command("verify")
    assert world.command("verify", "--show-key").count("BEGIN PUBLIC KEY") == 2
    settings.AUDIT_SIGNING_KEYS = [NEW]
    with pytest.raises(CommandError):
        world.command("verify")

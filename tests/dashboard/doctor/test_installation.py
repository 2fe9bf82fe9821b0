import pytest
from django.utils import timezone

from accounts import credentials
from dashboard.doctor import installation
from dashboard.doctor.examination import examine
from dashboard.models import Heartbeat
from tests.support import programs
from tests.support.world import HOUR, MINUTE, environment, waybill


def hear(*queues):
    for queue in queues:
        Heartbeat.objects.update_or_create(queue=queue, defaults={"at": timezone.now()})


@pytest.mark.slow
def test_with_no_settings_and_no_database_it_says_what_to_do(world, tmp_path, read_report):
    names = ["GATEWAY_URL", "GATEWAY_ENDPOINTS", "DATABASE_URL", "OIDC_ISSUER", "OIDC_CLIENT_ID"]
    blank = dict.fromkeys([*names, "OIDC_CLIENT_SECRET"], "")
    done = waybill("doctor", env=environment(**blank, WAYBILL_DATA_DIR=tmp_path))

    report = read_report(done.stdout)
    assert (done.returncode, report.failures) == (1, ["settings", "database", "token"])
    assert report.says("settings", "fail", "GATEWAY_URL is not set")
    assert report.says("database", "fail", "waybill migrate")
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.glob("*.sqlite3"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "words"),
    [(b"", "not yet applied"), (b"not a database" * 99, "can't be used"), (None, "can't be used")],
    ids=["unmigrated", "corrupt", "server down"],
)
def test_the_gateway_is_examined_without_a_database(busy, tmp_path, read_report, content, words):
    url = f"postgres://waybill:hunter2@127.0.0.1:{programs.free_port()}/waybill"
    if content is not None:
        (tmp_path / "db").write_bytes(content)
        url = f"sqlite:///{tmp_path}/db"
    token = busy.sandbox.tokens("admin")["access_token"]
    env = environment(DATABASE_URL=url, BO_OIDC_ACCESS_TOKEN=token, GATEWAY_READS_PER_SECOND=10)
    done = waybill("doctor", env=env)

    report = read_report(done.stdout)
    assert report.says("database", "fail", words)
    assert report.says("cursor", "pass")
    assert report.says("workers", "not enough data", "needs the database")
    assert not any(each in done.stdout + done.stderr for each in ("Traceback", "hunter2", token))


def test_shell_use_needs_no_provider_but_half_of_one_is_an_error(doctor, settings, world):
    settings.OIDC_CLIENT_SECRET = ""
    assert doctor().says("settings", "fail", "OIDC_CLIENT_SECRET is not set")
    settings.OIDC_ISSUER = settings.OIDC_CLIENT_ID = ""
    assert doctor().failures == []


def test_beat_and_each_queue_are_told_apart(doctor, world):
    assert doctor().says("beat", "not enough data", "waybill serve")
    hear("commands", "mirror", "chores")
    assert doctor().says("workers", "pass")

    world.advance(3 * MINUTE)
    assert doctor().failures == ["beat"]
    hear("chores", "mirror")
    report = doctor()
    assert report.says("beat", "pass")
    assert report.says("workers", "fail", "-Q commands`")


def test_redis_is_asked_whether_it_is_there(doctor, settings, tmp_path):
    with programs.redis(tmp_path) as settings.REDIS_URL:
        assert doctor().says("broker", "pass", "Redis answers")
    assert doctor().says("broker", "fail", "REDIS_URL")


def test_an_issuer_must_be_spelled_as_the_provider_spells_it(doctor, settings, world):
    settings.OIDC_ISSUER += "/"
    assert doctor().says("OIDC discovery", "fail", f"calls itself {world.sandbox.issuer},")


@pytest.mark.parametrize(
    ("offer", "result", "words"),
    [
        ({"acr_values_supported": ["pwd", "otp"]}, "fail", "strongest of: pwd, otp"),
        ({"id_token_signing_alg_values_supported": ["HS256"]}, "fail", "RS256"),
        ({"scopes_supported": ["openid"]}, "not enough data", "offline_access"),
        ({}, "pass", "describes itself"),
    ],
)
def test_what_the_provider_offers_is_held_against_our_needs(
    doctor, settings, monkeypatch, offer, result, words
):
    settings.STEP_UP_ACR = "gold"
    monkeypatch.setattr(installation.provider, "configuration", lambda: offer)
    assert doctor().says("OIDC discovery", result, words)


def test_an_expired_token_is_not_renewed_since_that_takes_a_post(world):
    world.advance(HOUR)
    findings = dict(examine(world.person("admin")))
    assert (findings["token"].result, world.sandbox.refreshes()) == ("fail", 0)


def test_a_lapsed_grant_and_a_lost_key_each_fail_the_mirror(world, settings):
    settings.TOKEN_KEYS = ["another key"]
    assert "TOKEN_KEYS" in installation.mirror_connection(timezone.now()).text
    credentials.of_mirror().update(lapsed_at=timezone.now())
    assert "ended its grant" in installation.mirror_connection(timezone.now()).text


def test_a_check_that_breaks_fails_alone_and_shows_no_secret(world, monkeypatch):
    def broken():
        raise RuntimeError("no use for sk_live_abcdef")

    monkeypatch.setattr(installation, "broker", broken)
    findings = dict(examine(world.person("admin")))
    assert findings["broker"].text.endswith("RuntimeError: no use for [redacted]")
    assert findings["token"].result == "pass"


def test_a_database_that_mirrored_other_endpoints_fails(busy, doctor, settings):
    busy.sync()
    assert doctor().says("account", "pass")
    settings.GATEWAY_ENDPOINTS = {"whep_LIVE": ""}
    assert doctor().says("account", "fail", "waybill confirmaccount")

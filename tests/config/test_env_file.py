"""`.env` as people write it. A line that can't be read stops Waybill, and is never printed."""

import pytest
from django.core.exceptions import ImproperlyConfigured
from hypothesis import given
from hypothesis import strategies as st

from config import env_file, environment
from tests.support.demo import clean_environment
from tests.support.world import waybill

SHOW = "from django.conf import settings as s; print({})"


def start(folder, content, show="''", **more):
    (folder / ".env").write_bytes(content if isinstance(content, bytes) else content.encode())
    env = clean_environment(folder, **more)
    return waybill("shell", "-v0", "-c", SHOW.format(show), env=env, cwd=folder)


def test_spaces_comments_and_dollars_are_read_as_meant(tmp_path):
    content = (
        "DATABASE_URL = postgres://app:ZQpw@127.0.0.1:9/shop\r\n"
        "  # a comment\r\n"
        "METRICS_TOKEN=   # leave empty\r\n"
        "MONEY_EVENT_TYPES=a,b  # money\r\n"
        "export OIDC_CLIENT_SECRET='ab$cd9'\r\n"
        "oidc_client_id=a#b${HOME}\r\n"
    )
    show = (
        "[s.DATABASES['default']['NAME'], s.METRICS_TOKEN, s.MONEY_EVENT_TYPES, "
        "s.OIDC_CLIENT_SECRET, s.OIDC_CLIENT_ID]"
    )
    result = start(tmp_path, content, show)
    assert result.stderr == ""
    assert result.stdout.strip() == str(["shop", "", ["a", "b"], "ab$cd9", "a#b${HOME}"])


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("TIME_ZONE=UTC\n\nDATABASE_URL postgres://app:ZQpw@db/shop\n", "Line 3 of .env"),
        ("DATABASE_URL=postgres://app:ZQpw@db/shop\n".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_waybill_stops_and_makes_nothing(tmp_path, content, said):
    result = start(tmp_path, content)
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 1
    assert said in result.stderr
    assert "ZQ" not in result.stdout + result.stderr
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize(
    "line",
    [
        "DATABASE_URL: postgres://app:ZQ@db/shop",
        "postgres://app:ZQ@db/shop?sslmode=require",
        "SECRET_KEY='ZQ",
        'SECRET_KEY="ZQ" and more',
        "ZQ",
        "=ZQ",
        "DATABASE-URL=ZQ",
        "SECRET_KEY=Z\x00Q",
        "TOKEN_KEYS=",
    ],
)
def test_a_bad_line_is_named_by_its_number_alone(line):
    with pytest.raises(ImproperlyConfigured, match=r"Line 2 of \.env") as raised:
        env_file.parse(f"TOKEN_KEYS=ZQ\n{line}\nOTHER='value'\n")
    assert "ZQ" not in str(raised.value)


@given(st.text(st.characters(min_codepoint=32, exclude_characters="'\\", codec="utf-8")))
def test_single_quotes_keep_any_value_as_it_is(value):
    assert env_file.parse(f"NAME='{value}'  # a comment") == {"NAME": value}


def test_a_comment_that_another_reader_passed_on_is_not_a_token(monkeypatch):
    monkeypatch.setenv("METRICS_TOKEN", "# leave empty")
    assert environment.text("METRICS_TOKEN") == ""


@pytest.mark.slow
def test_hsts_covers_this_host_only(tmp_path):
    show = (
        "__import__('django.test').test.Client().get('/auth/signed-out/', secure=True, "
        "headers={'Host': 'waybill.example.com'})['Strict-Transport-Security']"
    )
    result = start(tmp_path, "BASE_URL=https://waybill.example.com", show)
    assert result.stdout.strip() == "max-age=31536000"


def test_backslashes_in_single_quotes_are_kept():
    secret = r"a\\b\c"
    assert env_file.parse(f"SECRET='{secret}'") == {"SECRET": secret}


def test_what_may_be_a_comment_or_a_value_is_refused():
    with pytest.raises(ImproperlyConfigured, match="Line 1 "):
        env_file.parse("METRICS_TOKEN=#leave empty")
    assert env_file.parse("METRICS_TOKEN= #leave empty") == {"METRICS_TOKEN": ""}

"""Django's settings. They come from the command line, and never from the environment."""

from pathlib import Path
from typing import Any

from sandbox.keys import Keys

APPS = ["django.contrib.auth", "django.contrib.contenttypes", "oauth2_provider"]


def django_settings(folder: Path, keys: Keys, url: str) -> dict[str, Any]:
    return {
        "SECRET_KEY": keys.django_secret,
        "ALLOWED_HOSTS": ["127.0.0.1", "localhost"],
        "APPEND_SLASH": False,
        "ROOT_URLCONF": "sandbox.urls",
        "INSTALLED_APPS": APPS,
        # Making the tables directly spares every first start a long chain of migrations.
        "MIGRATION_MODULES": {app.rpartition(".")[2]: None for app in APPS},
        "MIDDLEWARE": [
            "sandbox.middleware.gateway_front",
            "sandbox.middleware.faults",
            # Refuses a foreign name that was pointed at this machine, and sets Content-Length.
            "django.middleware.common.CommonMiddleware",
            "sandbox.middleware.one_at_a_time",
            "django.middleware.csrf.CsrfViewMiddleware",
            "django.middleware.clickjacking.XFrameOptionsMiddleware",
        ],
        "DATABASES": {
            "default": {
                "ENGINE": "django.db.backends.sqlite3",
                "NAME": folder / "provider.sqlite3",
                "CONN_MAX_AGE": None,
                "OPTIONS": {"init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF"},
            }
        },
        "TEMPLATES": [
            {
                "BACKEND": "django.template.backends.jinja2.Jinja2",
                "DIRS": [Path(__file__).parent / "templates"],
                "OPTIONS": {"environment": "sandbox.templating.environment"},
            }
        ],
        "FORM_RENDERER": "django.forms.renderers.Jinja2",
        # Cookies don't tell ports apart, and Waybill runs on the same host.
        "CSRF_COOKIE_NAME": "sandbox_csrf",
        "CSRF_COOKIE_AGE": None,
        "DATA_UPLOAD_MAX_MEMORY_SIZE": None,
        "TIME_ZONE": "Asia/Bangkok",
        "USE_I18N": False,
        "LOGGING": {
            "version": 1,
            "disable_existing_loggers": False,
            "handlers": {"stderr": {"class": "logging.StreamHandler", "level": "ERROR"}},
            "root": {"handlers": ["stderr"]},
            "loggers": {"django.request": {"filters": [lambda record: bool(record.exc_info)]}},
        },
        "OAUTH2_PROVIDER": _provider_settings(keys, url),
    }


def _provider_settings(keys: Keys, url: str) -> dict[str, Any]:
    return {
        "OAUTH2_VALIDATOR_CLASS": "sandbox.provider.validator.Validator",
        "OIDC_ENABLED": True,
        "OIDC_ISS_ENDPOINT": f"{url}/oidc",
        "OIDC_RSA_PRIVATE_KEY": keys.provider_pem,
        "OIDC_RESPONSE_TYPES_SUPPORTED": ["code"],
        "OIDC_RP_INITIATED_LOGOUT_ENABLED": True,
        "SCOPES": {
            "openid": "Sign in",
            "email": "Email address",
            "profile": "Name",
            "offline_access": "Stay connected",
        },
        "DEFAULT_SCOPES": ["openid"],
        "ID_TOKEN_EXPIRE_SECONDS": 900,
        "PKCE_REQUIRED": True,
        "REFRESH_TOKEN_REUSE_PROTECTION": True,
        "ALLOW_LOCALHOST_LOOPBACK": True,
        "COMPLIANT_BCP_RFC9700_AUTHZ_RESPONSE_ISS": True,
        "COMPLIANT_BCP_RFC9700_PKCE_METHOD": True,
        "COMPLIANT_BCP_RFC9700_TOKEN_STORAGE": True,
    }

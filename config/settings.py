"""Django's settings. Those read from the environment are described in docs/configuration.md."""

from pathlib import Path
from urllib.parse import urlsplit

import platformdirs
from csp.constants import NONE, SELF
from django.core.exceptions import ImproperlyConfigured

from config import env_file
from config import environment as env
from deliveries.schedule import RESEND_WINDOW
from gateway.schemas import ACTION_FIELDS, REQUEST_FIELDS

env_file.load()

# The wheel carries templates/ and static/ inside this package; a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parent
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

# Storage and keys

DATA_DIR = env.folder("WAYBILL_DATA_DIR", platformdirs.user_data_path("waybill"))
REDIS_URL = env.redis_url("REDIS_URL")
if REDIS_URL:
    env.require_on_many_machines("DATABASE_URL", *env.KEY_SETTINGS, "AUDIT_CHECKPOINT_DIR")
DATABASES = {"default": env.database("DATABASE_URL", DATA_DIR / "waybill.sqlite3")}
TASK_QUEUES = ["commands", "mirror", "chores"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
SECRET_KEY, *SECRET_KEY_FALLBACKS = env.keys("SECRET_KEY", DATA_DIR)
TOKEN_KEYS = env.keys("TOKEN_KEYS", DATA_DIR)
AUDIT_SIGNING_KEYS = env.keys("AUDIT_SIGNING_KEY", DATA_DIR)
AUDIT_CHECKPOINT_DIR = env.folder("AUDIT_CHECKPOINT_DIR", DATA_DIR / "checkpoints")
# A replay reaches back one resend window, and is sized by the traffic of the window before that.
RETENTION_DAYS = env.limit("RETENTION_DAYS", low=2 * RESEND_WINDOW.days, high=36_500)
SERIALIZATION_MODULES = {"jsonl": "db.dumps"}

# The gateway

GATEWAY_URL = env.url("GATEWAY_URL").rstrip("/")
GATEWAY_ENDPOINTS = env.pairs("GATEWAY_ENDPOINTS")
GATEWAY_BACKOFFICE_URL = env.url("GATEWAY_BACKOFFICE_URL")
GATEWAY_CURSOR_PARAM = env.text("GATEWAY_CURSOR_PARAM", "cursor")
GATEWAY_ATTEMPT_MEANS = env.choice("GATEWAY_ATTEMPT_MEANS", ["last", "next"], "last")
GATEWAY_PAGE_SIZE = env.number("GATEWAY_PAGE_SIZE", 50, low=1, high=1000)
GATEWAY_READS_PER_SECOND = env.number("GATEWAY_READS_PER_SECOND", 10, low=0, high=10_000)
GATEWAY_TIMEOUT: float = env.number("GATEWAY_TIMEOUT", 15, low=1, high=20)
GATEWAY_ACTION_FIELDS = env.field_paths("GATEWAY_ACTION_FIELDS", ACTION_FIELDS)
GATEWAY_REQUEST_FIELDS = env.field_paths("GATEWAY_REQUEST_FIELDS", REQUEST_FIELDS)
GATEWAY_EVENT_TYPES = env.items("GATEWAY_EVENT_TYPES")
MONEY_EVENT_TYPES = env.items("MONEY_EVENT_TYPES", "deposit.settled,deposit.reversed")
BO_OIDC_ACCESS_TOKEN = env.text("BO_OIDC_ACCESS_TOKEN")

# Sign-in

OIDC_ISSUER = env.url("OIDC_ISSUER")
OIDC_CLIENT_ID = env.text("OIDC_CLIENT_ID")
OIDC_CLIENT_SECRET = env.text("OIDC_CLIENT_SECRET")
OIDC_ROLES_CLAIM = env.text("OIDC_ROLES_CLAIM")
OIDC_EXTRA_SCOPES = env.items("OIDC_EXTRA_SCOPES")
OIDC_EXTRA_AUDIENCES = env.items("OIDC_EXTRA_AUDIENCES")
STEP_UP_TOKEN_SOURCES = ["access_token", "id_token", "paste"]
STEP_UP_TOKEN_SOURCE = env.choice("STEP_UP_TOKEN_SOURCE", STEP_UP_TOKEN_SOURCES, "access_token")
STEP_UP_ACR = env.text("STEP_UP_ACR")

# For mozilla-django-oidc. It requires the three addresses, which we take from discovery instead.
OIDC_OP_AUTHORIZATION_ENDPOINT = OIDC_OP_TOKEN_ENDPOINT = OIDC_OP_USER_ENDPOINT = ""
OIDC_RP_CLIENT_ID, OIDC_RP_CLIENT_SECRET = OIDC_CLIENT_ID, OIDC_CLIENT_SECRET
OIDC_AUTHENTICATION_CALLBACK_URL = "callback"
OIDC_USE_PKCE = True
AUTH_USER_MODEL = "accounts.Person"
AUTHENTICATION_BACKENDS = ["accounts.backend.ProviderBackend"]
LOGIN_URL = "sign-in"
SESSION_COOKIE_AGE = 12 * 60 * 60
DATA_UPLOAD_MAX_NUMBER_FIELDS = 4000  # the People page posts a tick for each role held
CSRF_FAILURE_VIEW = "dashboard.views.errors.csrf_failure"

# Alerts and metrics

ALERT_URLS = env.text("ALERT_URLS")
ALERT_LANGUAGE = env.choice("ALERT_LANGUAGE", ["en", "th"], "en")
METRICS_TOKEN = env.text("METRICS_TOKEN")

# The web

DEMO_URL = ""  # `waybill demo` sets it
WEB_CONCURRENCY = env.number("WEB_CONCURRENCY", 2, low=1, high=64)
WEB_THREADS = 8
BASE_URL = env.url("BASE_URL", "http://127.0.0.1:8000").rstrip("/")
_BASE = urlsplit(BASE_URL)
if _BASE.path:
    raise ImproperlyConfigured("BASE_URL must be a host with no path, like https://host.example.")
ALLOWED_HOSTS = [_BASE.hostname or "", "127.0.0.1", "localhost", "[::1]"]
CSRF_TRUSTED_ORIGINS = [BASE_URL]
SESSION_COOKIE_NAME = "waybill_session"
CSRF_COOKIE_NAME = "waybill_csrf"
if _BASE.scheme == "https":
    # Browsers let no other host of the same domain set a cookie that is named so.
    SESSION_COOKIE_NAME = f"__Host-{SESSION_COOKIE_NAME}"
    CSRF_COOKIE_NAME = f"__Host-{CSRF_COOKIE_NAME}"
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = _BASE.netloc
    SECURE_HSTS_SECONDS = 365 * 24 * 60 * 60
    # These ask for `includeSubDomains` and `preload`, which would bind hosts that are not ours.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
CONTENT_SECURITY_POLICY = {
    # No form-action: browsers apply it to the redirects by which a form reaches the provider.
    "DIRECTIVES": {
        "default-src": [NONE],
        "base-uri": [NONE],
        "connect-src": [SELF],
        "frame-ancestors": [NONE],
        "img-src": [SELF],
        "script-src": [SELF],
        "style-src": [SELF],
    }
}

ROOT_URLCONF = "config.urls"
WSGI_APPLICATION = "config.wsgi.application"
INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "gateway",
    "accounts",
    "auditlog",
    "deliveries",
    "dashboard",
    "config",
]
MIDDLEWARE = [
    "dashboard.views.system.probes.ProbeMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "dashboard.access.AccessMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.jinja2.Jinja2",
        "DIRS": [_ASSETS / "templates"],
        "OPTIONS": {
            "environment": "dashboard.ui.environment.environment",
            "context_processors": [
                "django.contrib.messages.context_processors.messages",
                "dashboard.ui.frame.frame",
            ],
        },
    }
]
FORM_RENDERER = "django.forms.renderers.Jinja2"
STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static"]
WHITENOISE_USE_FINDERS = True

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("th", "ไทย")]
TIME_ZONE = env.time_zone("TIME_ZONE", "Asia/Bangkok")

_FORMATTERS = {
    "text": {"class": "config.logs.RedactingFormatter"},
    "json": {"class": "config.logs.RedactingJsonFormatter"},
}
LOG_FORMAT = env.choice("LOG_FORMAT", _FORMATTERS, "text")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"redacted": _FORMATTERS[LOG_FORMAT]},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "redacted"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        # A refusal is already on the page, and a retry in request history.
        "django.request": {"level": "ERROR"},
        "stamina": {"level": "ERROR"},
        "gunicorn.access": {"level": "INFO", "propagate": True},
        "gunicorn.error": {"level": "INFO", "propagate": True},
    },
}

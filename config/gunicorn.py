"""For `gunicorn --config python:config.gunicorn`. GUNICORN_CMD_ARGS overrides any of it."""

from config.startup import load_settings

_settings = load_settings()

wsgi_app = "config.wsgi:application"
# A wrong setting then stops gunicorn, which would otherwise start worker after worker.
preload_app = True
workers = _settings.WEB_CONCURRENCY
worker_class = "gthread"
threads = _settings.WEB_THREADS
limit_request_line = 8190
control_socket_disable = True

# The default has the query string and the referrer, and so each sign-in's authorization code.
access_log_format = "%({x-forwarded-for}i)s %(m)s %(U)s %(s)s %(M)sms"
logconfig_dict = _settings.LOGGING

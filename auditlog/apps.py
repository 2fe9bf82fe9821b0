from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_migrate


class AuditlogConfig(AppConfig):
    name = "auditlog"

    def ready(self) -> None:
        from auditlog import receivers  # noqa: F401
        from auditlog.trail import triggers

        pre_migrate.connect(triggers.before_migrating, sender=self)
        post_migrate.connect(triggers.after_migrating, sender=self)

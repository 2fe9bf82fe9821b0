from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_migrate


class AuditlogConfig(AppConfig):
    name = "auditlog"

    def ready(self) -> None:
        from auditlog import receivers, triggers  # noqa: F401

        pre_migrate.connect(triggers.before_migrating, sender=self)
        post_migrate.connect(triggers.after_migrating, sender=self)

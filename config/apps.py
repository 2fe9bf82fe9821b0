from typing import Any

from django.apps import AppConfig

from deliveries.enqueue import woken


class WaybillConfig(AppConfig):
    name = "config"

    def ready(self) -> None:
        from config import checks  # noqa: F401

        woken.connect(_publish)


def _publish(*, task: str, args: tuple[int, ...], **kwargs: Any) -> None:
    # Celery and Redis take a quarter of a second to import, and shell commands need neither.
    from config.workers.publishing import publish

    publish(task, args)

from django.apps import AppConfig


class WaybillConfig(AppConfig):
    name = "config"

    def ready(self) -> None:
        # Importing `celery` makes ours the app through which every process publishes tasks.
        from config import celery, checks  # noqa: F401

from django.apps import AppConfig


class WaybillConfig(AppConfig):
    name = "config"

    def ready(self) -> None:
        # Makes ours the app through which every process publishes tasks.
        from config import celery  # noqa: F401

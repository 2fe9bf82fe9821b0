from django.apps import AppConfig


class DashboardConfig(AppConfig):
    name = "dashboard"

    def ready(self) -> None:
        # Importing these registers a signal receiver and a system check.
        from dashboard.alerts import outbox, services  # noqa: F401

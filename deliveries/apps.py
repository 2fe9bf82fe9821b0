from django.apps import AppConfig


class DeliveriesConfig(AppConfig):
    name = "deliveries"

    def ready(self) -> None:
        from accounts.signals import stepped_up
        from deliveries.commands.lifecycle import release_parked

        stepped_up.connect(release_parked)

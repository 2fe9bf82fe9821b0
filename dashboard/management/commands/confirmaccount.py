from typing import Any

from django.conf import settings

from accounts.models import SYSTEM
from dashboard.management.base import GatewayCommand
from deliveries.mirror import account


class Command(GatewayCommand):
    help = (
        "Confirm that GATEWAY_ENDPOINTS belong to the gateway account that this database has "
        "mirrored. For another account, use a new database instead."
    )

    def handle(self, **options: Any) -> None:
        earlier = account.confirm(SYSTEM)
        if not earlier:
            self.stdout.write("There is nothing to confirm: these endpoints are not refused.")
            return
        self.stdout.write(
            f"Confirmed, in the audit trail: {', '.join(settings.GATEWAY_ENDPOINTS)} and "
            f"{', '.join(earlier)} are of one account. The mirror goes on."
        )

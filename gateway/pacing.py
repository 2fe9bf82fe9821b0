"""Limits reads to GATEWAY_READS_PER_SECOND across every process, through one database row."""

import time

from django.conf import settings
from django.db import transaction

from gateway.models import Pace

# Each reader books one turn at a time, so a queue this long means that a clock was set back.
MAX_QUEUE_TIME = 60


def wait_for_turn() -> None:
    rate = settings.GATEWAY_READS_PER_SECOND
    if not rate:
        return
    with transaction.atomic():
        pace, _ = Pace.objects.select_for_update().get_or_create(pk=1)
        now = time.time()
        turn = pace.next_turn if now < pace.next_turn < now + MAX_QUEUE_TIME else now
        pace.next_turn = turn + 1 / rate
        pace.save()
    time.sleep(turn - now)

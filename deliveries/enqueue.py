"""Asking for a task to run now. Beat finds the work anyway, so a lost message loses nothing."""

from functools import partial

from django.db import transaction
from django.dispatch import Signal

# Sent with `task` and `args`, once the work is committed.
woken = Signal()


def wake(task: str, *args: int) -> None:
    transaction.on_commit(partial(woken.send, None, task=task, args=args))

"""The worker's connection to the broker, set up to survive the loss of Redis."""

from typing import Any

from celery import bootsteps
from celery.worker import consumer


class Consumer(consumer.Consumer):
    """Turns on `--without-mingle`: losing Redis while greeting other workers kills a worker."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs, without_mingle=True)


class DropUnstartedTasks(bootsteps.StartStopStep):
    """Stops a worker handing tasks back over a closed connection. Beat finds their rows again."""

    requires = (consumer.Tasks,)

    def start(self, parent: Any) -> None:
        parent.task_consumer.channel.do_restore = False

"""The worker's connection to the broker, set up to survive the loss of Redis."""

from typing import Any

from celery import bootsteps
from celery.worker import consumer


class Consumer(consumer.Consumer):
    """Always runs as `--without-mingle` would, an option that has no setting.

    A worker that loses Redis while it greets the other workers dies. The greeting only shares
    revoked tasks, and Waybill revokes none.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs, without_mingle=True)


class DropUnstartedTasks(bootsteps.StartStopStep):
    """Stops a worker from handing unstarted tasks back over a connection that has closed.

    No work is lost, because beat finds each task's row again.
    """

    requires = (consumer.Tasks,)

    def start(self, parent: Any) -> None:
        parent.task_consumer.channel.do_restore = False

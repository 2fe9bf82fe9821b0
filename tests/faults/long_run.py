"""`make faults`, or `make faults SEED=7`. Its name keeps it out of the ordinary suite."""

import os

from tests.faults.harness.figures import show
from tests.faults.harness.run import FROZEN_RESEND, Run, Size

SIZE = Size(
    faults=112,
    seconds=360,
    resend_endpoints=5,
    failed_events=40,
    replays=4,
    min_retried=10,
    has_drills=True,
)
PROMPT_SECONDS = 5


def test_every_promise_holds_through_a_hundred_faults(tmp_path, capsys):
    run = Run(SIZE, seed=int(os.environ.get("SEED", "1")))
    try:
        breaches = run.carry_out(tmp_path)
    finally:
        show(capsys, f"The logs are in {tmp_path}", run.figures)
    assert breaches == []
    assert (run.figures["faults"], run.figures["resends"]) == (SIZE.faults, 200)
    assert run.figures["kills during a send"]
    assert run.figures[FROZEN_RESEND] < PROMPT_SECONDS

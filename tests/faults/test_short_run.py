import pytest

from tests.faults.harness.mischief import KINDS
from tests.faults.harness.run import Run, Size


@pytest.mark.slow
def test_every_promise_holds_through_one_fault_of_each_kind(tmp_path):
    size = Size(
        faults=len(KINDS), seconds=35, resend_endpoints=2, failed_events=5, replays=1, min_retried=1
    )
    run = Run(size, seed=1)
    assert run.carry_out(tmp_path) == []
    assert (run.figures["faults"], run.figures["resends"]) == (len(KINDS), 10)

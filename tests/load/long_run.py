"""`make load`. Its name keeps it out of the ordinary suite."""

import pytest

from tests.faults.harness.figures import show
from tests.load.crowd import Crowd

# The backfill goes as fast as it can, which is far harder on the database than the default pace.
UNPACED = {"GATEWAY_READS_PER_SECOND": 0, "GATEWAY_PAGE_SIZE": 200}


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_fifty_people_meet_no_error_during_a_long_backfill(tmp_path, capsys, database):
    errors, figures = Crowd.gather(tmp_path, database, rows=100_000, **UNPACED)
    show(capsys, database, figures)
    assert errors == []

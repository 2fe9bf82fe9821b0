import pytest

from tests.load.crowd import PEOPLE, Crowd


@pytest.mark.slow
@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_fifty_people_meet_no_error_during_a_backfill(tmp_path, database):
    # Reads are paced, so on any machine this lasts long enough for everyone to take part.
    errors, figures = Crowd.gather(tmp_path, database, rows=5000)
    assert errors == []
    assert figures["requests"] >= PEOPLE

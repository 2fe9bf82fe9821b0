import statistics
import time
from dataclasses import dataclass

ROUNDS = 100
PATIENCE = 4  # seconds that one job may take over all its rounds, once it has had three


@dataclass(frozen=True)
class Timing:
    median: float
    p95: float

    def __str__(self):
        return self.brief + (f" (p95 {self.p95 * 1000:.1f})" if self.median < 1 else "")

    @property
    def brief(self):
        return f"{self.median * 1000:.1f} ms" if self.median < 1 else f"{self.median:.1f} s"


def side_by_side(*jobs, rounds=ROUNDS, warm=True):
    """Jobs take turns, so that whatever else the machine is doing falls on all of them."""
    samples = [[] for _ in jobs]
    for job in jobs if warm else []:
        job()
    for _ in range(rounds):
        for job, taken in zip(jobs, samples, strict=True):
            if len(taken) < 3 or sum(taken) < PATIENCE:
                started = time.perf_counter()
                job()
                taken.append(time.perf_counter() - started)
    return [
        Timing(statistics.median(each), sorted(each)[int(0.95 * len(each))]) for each in samples
    ]


def ratio(slower, faster):
    return f"{slower.median / faster.median:.1f}×"

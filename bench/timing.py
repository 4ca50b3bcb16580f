"""How the peers are timed. timing.hpp does the same for voxgrad."""

import statistics
import time
from collections.abc import Callable


def median_ms(work: Callable[[], object], least_ms: float = 500) -> float:
    for _ in range(2):
        work()
    times: list[float] = []
    while len(times) < 5 or sum(times) < least_ms:
        start = time.perf_counter()
        work()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times)

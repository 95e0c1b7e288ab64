"""Sharing rows among threads, for kernels that release the GIL."""

import os
import sys
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


def thread_count() -> int:
    """torch's setting where it is loaded, and else OMP_NUM_THREADS, or one for each core."""
    if (torch := sys.modules.get("torch")) is not None:
        return int(torch.get_num_threads())
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(work: Callable[[int, int], object], count: int, shares_per_thread: int = 1) -> None:
    """Call `work(start, stop)` on ranges that cover 0 to `count`. Uneven rows need more shares."""
    threads = thread_count()
    shares = min(count, threads * shares_per_thread)
    if threads == 1 or shares <= 1:
        work(0, count)
        return
    waiting = deque((n * count // shares, (n + 1) * count // shares) for n in range(shares))

    def take_shares() -> None:
        while True:
            try:
                share = waiting.popleft()
            except IndexError:
                return
            work(*share)

    # The caller works too, so a helper that is slow to start delays nothing. The helpers end with
    # the call, which costs far less than a share does.
    helper_count = min(threads, shares) - 1
    with ThreadPoolExecutor(helper_count) as pool:
        helpers = [pool.submit(take_shares) for _ in range(helper_count)]
        try:
            take_shares()
        finally:
            waiting.clear()
    for helper in helpers:
        helper.result()

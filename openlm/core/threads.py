"""Sharing rows among as many threads as torch uses, for kernels that release the GIL."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

import torch


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads)


def in_parallel(work: Callable[[int, int], object], count: int, shares_per_thread: int = 1) -> None:
    """Call `work(start, stop)` on ranges that cover 0 to `count`. Uneven rows need more shares."""
    threads = torch.get_num_threads()
    shares = min(count, threads * shares_per_thread)
    if threads == 1 or shares <= 1:
        work(0, count)
        return
    pool = _pool(threads, os.getpid())
    jobs = [
        pool.submit(work, n * count // shares, (n + 1) * count // shares) for n in range(shares)
    ]
    try:
        for job in jobs:
            job.result()
    finally:
        wait([job for job in jobs if not job.cancel()])

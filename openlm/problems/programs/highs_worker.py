"""The process in which HiGHS runs. `highs.py` starts it, and imports nothing of it.

Pickled requests come on standard input, and so do solutions that others have found for the present
one. A reply is ("solution", values), or a field of `Progress` and its value, of which "status" is
the last. The process ends with its input, however its parent has ended.
"""

import math
import os
import pickle
import queue
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import highspy
import numpy as np

# The arguments of `passModel`, the options, and any solution to start from.
Request = tuple[tuple[object, ...], dict[str, object], np.ndarray | None]

_BETWEEN_BOUNDS = 0.05  # seconds


def solve(
    request: Request, offers: deque[np.ndarray], reply: Callable[[str, object], None]
) -> None:
    model, options, start = request
    highs = highspy.Highs()
    highs.resetGlobalScheduler(True)  # so that the number of threads may differ from the last
    for option, value in options.items():
        highs.setOptionValue(option, value)
    if highs.passModel(*model) == highspy.HighsStatus.kError:
        reply("status", "kModelError")
        return
    is_mixed = bool(np.asarray(model[-1]).any())
    if start is not None and is_mixed:
        highs.setSolution(len(start), np.arange(len(start), dtype=np.int32), start)
    bound, bound_at = -math.inf, 0.0

    def tell_bound(event: highspy.HighsCallbackEvent) -> None:
        nonlocal bound, bound_at
        if time.monotonic() > bound_at + _BETWEEN_BOUNDS and event.data_out.mip_dual_bound > bound:
            bound, bound_at = event.data_out.mip_dual_bound, time.monotonic()
            reply("bound", bound)

    def take_offer(event: highspy.HighsCallbackEvent) -> None:
        with suppress(IndexError):
            event.data_in.setSolution(offers.pop())

    highs.cbMipImprovingSolution += lambda event: reply(
        "solution", np.array(event.data_out.mip_solution)
    )
    if "time_limit" not in options:  # a short run is only asked for its result
        highs.cbMipInterrupt += tell_bound
        highs.cbMipUserSolution += take_offer
    highs.run()
    info, status = highs.getInfo(), highs.getModelStatus()
    if info.primal_solution_status == highspy.kSolutionStatusFeasible:
        reply("solution", np.array(highs.getSolution().col_value))
    if status == highspy.HighsModelStatus.kOptimal:
        reply("bound", info.mip_dual_bound if is_mixed else info.objective_function_value)
        if not is_mixed:
            reply("reduced_costs", np.array(highs.getSolution().col_dual))
    reply("status", status.name)


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # whatever HiGHS prints must not get among them
    requests: queue.SimpleQueue[Request] = queue.SimpleQueue()
    offers: deque[np.ndarray] = deque()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                message = pickle.load(sys.stdin.buffer)
                offers.clear()
                (requests.put if isinstance(message, tuple) else offers.append)(message)
        os._exit(0)

    def reply(kind: str, content: object) -> None:
        pickle.dump((kind, content), replies)
        replies.flush()

    threading.Thread(target=listen, daemon=True).start()
    while True:
        solve(requests.get(), offers, reply)


if __name__ == "__main__":
    main()

"""The process in which HiGHS runs. `highs.py` starts it, and imports nothing of it.

Pickled requests come on standard input. Each gets ("solution", values) for every better solution,
and then ("end", HiGHS's status). The process ends with its input, however its parent has ended.
"""

import os
import pickle
import queue
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

import highspy
import numpy as np

Request = tuple[tuple[object, ...], dict[str, object]]  # the arguments of `passModel`, and options


def solve(request: Request, reply: Callable[[str, object], None]) -> None:
    model, options = request
    highs = highspy.Highs()
    highs.resetGlobalScheduler(True)  # so that the number of threads may differ from the last
    for option, value in options.items():
        highs.setOptionValue(option, value)
    if highs.passModel(*model) == highspy.HighsStatus.kError:
        reply("end", "kModelError")
        return
    highs.cbMipImprovingSolution += lambda event: reply(
        "solution", np.array(event.data_out.mip_solution)
    )
    highs.run()
    if highs.getInfo().primal_solution_status == highspy.kSolutionStatusFeasible:
        reply("solution", np.array(highs.getSolution().col_value))
    reply("end", highs.getModelStatus().name)


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever HiGHS prints must not get among them
    requests: queue.SimpleQueue[Request] = queue.SimpleQueue()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        os._exit(0)

    def reply(kind: str, content: object) -> None:
        pickle.dump((kind, content), replies)
        replies.flush()

    threading.Thread(target=listen, daemon=True).start()
    while True:
        solve(requests.get(), reply)


if __name__ == "__main__":
    main()

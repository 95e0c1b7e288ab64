"""Python processes that start at once, from a server that has imported the slow libraries."""

import atexit
import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import threading

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    ["lightning", "wandb", "hydra", "numba", "matplotlib.figure", "torch._dynamo", "scipy.stats"]
)


def _main(folder, arguments, environment):
    os.setsid()
    os.chdir(folder)
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(os.open(name, os.O_WRONLY), descriptor)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    try:
        if arguments[0] == "-m":
            sys.argv = arguments[1:]
            runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
        else:
            sys.argv = arguments
            runpy.run_path(arguments[0], run_name="__main__")
    finally:  # as an interpreter ends
        threading._shutdown()
        atexit._run_exitfuncs()


class Forked:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, folder, arguments, environment):
        for name in ("stdout", "stderr"):
            (folder / name).write_text("")
        self._process = CONTEXT.Process(target=_main, args=(folder, arguments, dict(environment)))
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("python", timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

import atexit
import gc
import logging
import os
import shutil
import signal
import tempfile
import threading
from types import SimpleNamespace

# Before torch and wandb are imported. One thread, since tests run side by side.
os.environ |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "OMP_NUM_THREADS": "1"}
os.environ |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp()  # for the tables of policies
atexit.register(shutil.rmtree, os.environ["XDG_CACHE_HOME"], ignore_errors=True)
for name in ("WANDB_API_KEY", "WANDB_PROJECT", "FORCE_COLOR"):
    os.environ.pop(name, None)

import pytest  # noqa: E402
import torch  # noqa: E402
from hydra._internal.hydra import Hydra  # noqa: E402
from hypothesis import settings  # noqa: E402

from openlm import cli  # noqa: E402
from openlm.core import clock, stop  # noqa: E402
from openlm.core.task import TASKS  # noqa: E402
from openlm.tasks.openxor import cpu  # noqa: E402
from tests.helpers import Result  # noqa: E402
from tests.pretend_cuda import pretending  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


HAS_GPU = torch.cuda.is_available()  # asked first, so that the driver starts with the GPU in sight


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk all that has been imported


@pytest.fixture
def pretend_cuda():
    """The pretend device, even on a machine that has a real one."""
    with pretending() as device:
        yield device


@pytest.fixture(autouse=True)
def only_marked_tests_see_a_gpu(request, monkeypatch):
    """A test that is marked `cuda` gets the real GPU, or else the pretend one.

    The others expect a CPU's results bit for bit, so they and the processes they start see none.
    """
    if request.node.get_closest_marker("cuda"):
        if not HAS_GPU:
            request.getfixturevalue("pretend_cuda")
        return
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)


@pytest.fixture(autouse=True)
def names_stay_with_their_tasks():
    """A test may define a task under a name that another test's task has."""
    before = dict(TASKS._classes)
    yield
    TASKS._classes.update(before)


@pytest.fixture(autouse=True)
def compiled_loops_start_unused(monkeypatch):
    """Otherwise the tests that ran earlier would decide which path a test takes."""
    monkeypatch.setattr(cpu, "_positions_so_far", 0)


@pytest.fixture(autouse=True)
def no_stop_is_requested(monkeypatch):
    """A command that ran in this process may have been stopped by a signal."""
    monkeypatch.setattr(stop, "state", stop.State())


@pytest.fixture
def ticking_clock(monkeypatch):
    """Time passes by being read, so a busy machine gets as far within a limit as an idle one."""
    now = clock.time.perf_counter()

    def read():
        nonlocal now
        now += 0.05 * (threading.current_thread() is threading.main_thread())
        return now

    monkeypatch.setattr(clock, "time", SimpleNamespace(perf_counter=read))
    monkeypatch.setattr(clock, "_left_out", clock._left_out)


@pytest.fixture
def openlm(tmp_path, monkeypatch, capfd):
    """Runs the command in this process, in an empty folder. An uncaught error fails the test."""
    monkeypatch.chdir(tmp_path)
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    root_handlers = logging.root.handlers[:]
    # Hydra composes everything a second time, only to see if a file asks for a sweep. One does.
    compose_for_mode = Hydra.get_mode

    def get_mode(self, config_name, overrides):
        may_sweep = any("optuna" in word or "hydra.mode" in word for word in overrides)
        return compose_for_mode(self, config_name, overrides) if may_sweep else None

    monkeypatch.setattr(Hydra, "get_mode", get_mode)

    def run(*arguments):
        capfd.readouterr()
        try:
            code = cli.main([str(argument) for argument in arguments])
        except SystemExit as exit:
            code = exit.code
        finally:
            for handler in set(logging.root.handlers) - set(root_handlers):
                handler.close()
            logging.root.handlers[:] = root_handlers
        return Result(code, *capfd.readouterr())

    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)

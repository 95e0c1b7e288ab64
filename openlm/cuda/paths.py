"""The `cuda_paths` setting: which fast paths may run, whether they are trusted, and which ran."""

from __future__ import annotations

import logging
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from openlm.core import clock
from openlm.core.errors import check_choice, check_flag, explain

if TYPE_CHECKING:  # every job uses this module, and some need no torch
    import torch
    from torch import Tensor

log = logging.getLogger(__name__)


@dataclass
class Paths:
    mode: str = "auto"
    compile: bool = False  # whether a replayed step loop goes through torch.compile
    ran: set[str] = field(default_factory=set)  # of "replay" and "kernel"
    compiled: bool = False
    in_graph: bool = False  # while work is being screened or captured
    said: set[str] = field(default_factory=set)
    # The latest graph of each kind of work, which serves again while the work stays the same.
    kept_graphs: dict[str, object] = field(default_factory=dict)


_current = Paths()
_verdicts: dict[Hashable, str | None] = {}  # why a path failed its check in this process, or None


def current() -> Paths:
    return _current


def parse_mode(mode: object) -> str:
    mode = "off" if mode is False else mode  # as YAML reads the word
    check_choice("cuda_paths", mode, ("auto", "off", "emulate"))
    return str(mode)


def using(mode: object, compile: bool = False) -> AbstractContextManager[Paths]:
    """Within the block, these settings hold, and nothing is known of what ran before."""
    check_flag("compile", compile)
    return resuming(Paths(parse_mode(mode), compile))


@contextmanager
def resuming(paths: Paths) -> Iterator[Paths]:
    """As `using`, but with the graphs that `paths` has kept."""
    global _current
    before, _current = _current, paths
    try:
        yield _current
    finally:
        _current = before


def cuda_paths_apply(device: torch.device) -> bool:
    """Whether kernels and CUDA graphs are to be used on this device, or emulated on it."""
    return (_current.mode, device.type) in (("auto", "cuda"), ("emulate", "cpu"))


def on_host(tensor: Tensor) -> bool:
    """Whether its values can be read without a stall. Every short cut for a CPU asks this."""
    return tensor.is_cpu and _current.mode != "emulate"


def say_once(message: str, level: int = logging.INFO) -> None:
    if message not in _current.said:
        _current.said.add(message)
        log.log(level, message)


def note(path: str, what: str) -> None:
    """Record that a fast path has done real work."""
    _current.ran.add(path)
    say_once(f"{what}: {path} (emulated)" if _current.mode == "emulate" else f"{what}: {path}")


class DisagreementError(RuntimeError):
    def __init__(self) -> None:
        super().__init__("it disagrees with the plain path")


def warn_of(what: str, error: BaseException | str) -> None:
    cause = str(error) if isinstance(error, str | DisagreementError) else explain(error)
    say_once(f"{what} failed, so the plain path runs: {cause}", logging.WARNING)


def passes(what: str, device: torch.device, agrees: Callable[[torch.device], bool]) -> bool:
    """Whether a kernel compiles, launches and agrees. It is tried once in a process, untimed."""
    import torch

    if (what, device) not in _verdicts:
        try:
            with clock.untimed(), torch.no_grad(), torch.autocast(device.type, enabled=False):
                _verdicts[what, device] = None if agrees(device) else str(DisagreementError())
        except Exception as error:
            _verdicts[what, device] = explain(error)
    if cause := _verdicts[what, device]:
        warn_of(what, cause)
    return cause is None

"""What the parts of the routing benchmark share."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.ledger import Ledger


@dataclass
class Study(Ledger):
    rl4co_python: Path | None

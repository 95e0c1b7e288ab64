"""An objective that stalls one of DDP's ranks within a step, and signals only that rank."""

import os
import signal
import time
from dataclasses import dataclass

import torch

from openlm.learn.imitation import Imitation


@dataclass(frozen=True)
class Stalling(Imitation):
    rank: int = 0

    def __call__(self, context, batch):
        if int(context.step) == 7 and torch.distributed.get_rank() == self.rank:
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(600)
        return super().__call__(context, batch)

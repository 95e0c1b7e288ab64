"""The DataModule of every task."""

import torch
from lightning import LightningDataModule, Trainer

from data_modules.loaders import Shard, Stream
from openlm.evaluation.sets import InstanceSet, LazyBatch
from openlm.evaluation.splits import Splits


class InstanceDataModule(Splits, LightningDataModule):
    """The `Splits`, with a loader for each."""

    def train_dataloader(self) -> Stream:
        return Stream([self.train_set, *self.stages[1:]], self.batch_size, self._trainer)

    def val_dataloader(self) -> Shard:
        return Shard(self.val_set, self._trainer)

    def test_dataloader(self) -> Shard:
        return self.loader(self.test_set)

    def transfer_batch_to_device(
        self, batch: object, device: torch.device, dataloader_idx: int
    ) -> object:
        if isinstance(batch, LazyBatch):  # it makes its instances on the device
            return batch
        return super().transfer_batch_to_device(batch, device, dataloader_idx)

    def loader(self, instances: InstanceSet) -> Shard:
        return Shard(instances, self._trainer)

    @property
    def _trainer(self) -> Trainer:
        if self.trainer is None:
            raise RuntimeError("loaders need the Trainer, for its device and rank")
        return self.trainer

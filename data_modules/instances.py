"""The DataModule of every task."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from lightning import LightningDataModule, Trainer

from data_modules.loaders import Shard, Stream
from openlm.core.errors import LARGEST, InputError, check_int
from openlm.core.task import Task
from openlm.evaluation.reading import read_records
from openlm.evaluation.sets import GeneratedSet, InstanceSet, LazyBatch, StoredSet


class InstanceDataModule(LightningDataModule):
    """An endless training stream with fixed validation and test sets, or files in their place.

    conf/data/default.yaml describes the arguments. Files are read, and so checked, at once.
    `for_policy` also refuses instances that the task's policy cannot take.
    """

    def __init__(
        self,
        task: Task[Any, Any],
        *,
        seed: int = 0,
        for_policy: bool = True,
        length: int = 512,
        density: float = 0.01,
        batch_size: int = 64,
        train_size: int | None = None,
        curriculum: Sequence[int] | None = None,
        val_size: int = 256,
        test_length: int = 2048,
        test_density: float = 0.01,
        test_size: int = 1000,
        test_seed: int | None = None,
        curve_lengths: Sequence[int] = (),
        curve_size: int = 256,
        train_path: str | Path | None = None,
        val_path: str | Path | None = None,
        test_path: str | Path | None = None,
    ) -> None:
        super().__init__()
        train_size = LARGEST if train_size is None else train_size
        test_seed = seed if test_seed is None else test_seed
        task.check_size(length, density, "data.")
        task.check_size(test_length, test_density, "data.test_")
        check_int("data.test_seed", test_seed, 0, 2**256)
        check_int("data.batch_size", batch_size, 1)
        sizes = {"train": train_size, "val": val_size, "test": test_size, "curve": curve_size}
        for split, size in sizes.items():
            check_int(f"data.{split}_size", size, 1)
        if not isinstance(curve_lengths, list | tuple):
            raise InputError(f"data.curve_lengths must be a list, not {curve_lengths!r}")
        for curve_length in curve_lengths:
            task.check_size(curve_length, test_density, "each of data.curve_lengths: ")
        if not isinstance(curriculum, list | tuple | None):
            raise InputError(f"data.curriculum must be a list of lengths, not {curriculum!r}")
        for stage in curriculum or ():
            task.check_size(stage, density, "each of data.curriculum: ")

        def from_file(path: str | Path | None, split: str) -> InstanceSet | None:
            if path is None:
                return None
            if path == "":
                raise InputError(f"data.{split}_path is empty: give a file or a folder")
            records = read_records(task, str(path), for_policy)
            return StoredSet(task, records, seed, split)

        self.batch_size = batch_size
        stored = from_file(train_path, "train")
        self.stages: Sequence[InstanceSet] = (
            [stored]
            if stored
            else [
                GeneratedSet(task.for_training(), seed, "train", n, density, train_size)
                for n in curriculum or [length]
            ]
        )
        self.train_set = self.stages[0]
        self.val_set = from_file(val_path, "val") or GeneratedSet(
            task, seed, "val", length, density, val_size
        )
        self.test_set = from_file(test_path, "test") or GeneratedSet(
            task, test_seed, "test", test_length, test_density, test_size, noise_seed=seed
        )
        self.curve_sets = {
            n: GeneratedSet(task, test_seed, "test", n, test_density, curve_size, noise_seed=seed)
            for n in curve_lengths
        }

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

"""The `data` settings, and the sets of instances that they describe."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from openlm.core.errors import LARGEST, InputError
from openlm.core.settings import Setting, check_values
from openlm.core.task import Task
from openlm.core.usage import (
    DENSITY_COUNTS,
    GENERATING_TO_TRAIN,
    TRAINING,
    VALIDATING,
    Condition,
    Usage,
    is_null,
)
from openlm.evaluation.sets import GeneratedSet, InstanceSet, StoredSet
from openlm.problems.reading import read_records


def _training_not_testing(name: str) -> Condition:
    return replace(TRAINING, hint=f"did you mean data.test_{name}?")


def _generates_to_validate(usage: Usage) -> bool:
    return usage.validates and not usage.reads_file("val")


_GENERATING_BEFORE_TEST = Condition(
    "training or validation instances are generated",
    lambda usage: _generates_to_validate(usage) or not usage.reads_file("train"),
)
_LENGTH_IS_GENERATED = Condition(
    "no file or curriculum takes its place",
    lambda usage: (
        _generates_to_validate(usage)
        or not (usage.reads_file("train") or usage.values.get("data.curriculum"))
    ),
)
_GENERATING_TO_TEST = Condition(
    "test instances are generated", lambda usage: usage.draws_curve or not usage.reads_file("test")
)
_DRAWING_CURVE = Condition("training with data.curve_lengths", lambda usage: usage.draws_curve)


class Splits:
    """An endless training stream with fixed validation and test sets, or files in their place.

    Files are read, and so checked, at once.
    `for_policy` also refuses instances that the task's policy cannot take.
    """

    def __init__(
        self,
        task: Task,
        *,
        seed: int = 0,
        for_policy: bool = True,
        length: Annotated[
            int,
            Setting(
                "The size of the instances for training and validation.",
                used_only_when=(_training_not_testing("length"), _LENGTH_IS_GENERATED),
            ),
        ] = 512,
        density: Annotated[
            float,
            Setting(
                "Their density: checkpoints for each position, clauses for each variable, or "
                "the mean degree.",
                used_only_when=(
                    _training_not_testing("density"),
                    _GENERATING_BEFORE_TEST,
                    DENSITY_COUNTS,
                ),
            ),
        ] = 0.01,
        batch_size: Annotated[
            int,
            Setting("The instances of a step, on each rank.", low=1, used_only_when=(TRAINING,)),
        ] = 64,
        train_size: Annotated[
            int | None,
            Setting(
                "The training instances to cycle through. null is fresh ones without end.",
                low=1,
                used_only_when=(GENERATING_TO_TRAIN,),
            ),
        ] = None,
        curriculum: Annotated[
            Sequence[int] | None,
            Setting(
                "A list of training lengths, each for an equal share of the steps.",
                used_only_when=(GENERATING_TO_TRAIN,),
            ),
        ] = None,
        val_size: Annotated[
            int,
            Setting(
                "The instances for validation.",
                low=1,
                used_only_when=(VALIDATING, is_null("data.val_path")),
            ),
        ] = 256,
        test_length: Annotated[
            int,
            Setting("The size of the test instances.", used_only_when=(is_null("data.test_path"),)),
        ] = 2048,
        test_density: Annotated[
            float, Setting("Their density.", used_only_when=(_GENERATING_TO_TEST, DENSITY_COUNTS))
        ] = 0.01,
        test_size: Annotated[
            int, Setting("Their number.", low=1, used_only_when=(is_null("data.test_path"),))
        ] = 1000,
        test_seed: Annotated[
            int | None,
            Setting(
                "Set it to test every seed on the same instances. null is the run's seed.",
                low=0,
                high=2**256,
                used_only_when=(_GENERATING_TO_TEST,),
            ),
        ] = None,
        curve_lengths: Annotated[
            Sequence[int],
            Setting(
                "More lengths to test at after training, for the report.",
                used_only_when=(TRAINING,),
            ),
        ] = (),
        curve_size: Annotated[
            int, Setting("The instances at each of them.", low=1, used_only_when=(_DRAWING_CURVE,))
        ] = 256,
        train_path: Annotated[
            str | Path | None,
            Setting("A file or a folder of instances to train on.", used_only_when=(TRAINING,)),
        ] = None,
        val_path: Annotated[
            str | Path | None,
            Setting(
                "A file or a folder of instances to validate on.", used_only_when=(VALIDATING,)
            ),
        ] = None,
        test_path: Annotated[
            str | Path | None, Setting("A file or a folder of instances to test on.")
        ] = None,
    ) -> None:
        super().__init__()
        check_values(Splits, locals(), "data")
        train_size = LARGEST if train_size is None else train_size
        test_seed = seed if test_seed is None else test_seed
        task.check_size(length, density, "data.")
        task.check_size(test_length, test_density, "data.test_")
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

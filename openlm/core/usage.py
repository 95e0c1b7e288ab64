"""The conditions on which a setting is read, and the facts about a run that decide them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Usage:
    """What a run does, as far as that decides which of its settings matter."""

    values: Mapping[str, object]  # of all settings, by their dotted keys
    trains: bool
    may_use_teacher: bool
    may_use_rewards: bool
    runs_network: bool
    rolls_out: bool  # through the step loop, or one of the faster paths
    takes_steps: bool  # of a search, whose number can be limited
    samples_operators: bool
    uses_density: bool

    def reads_file(self, split: str) -> bool:
        return self.values.get(f"data.{split}_path") is not None

    @property
    def validates(self) -> bool:
        return self.trains and self.values.get("trainer.limit_val_batches") != 0

    @property
    def splits(self) -> list[str]:
        """Those of "train", "val" and "test" that the run uses."""
        uses = {"train": self.trains, "val": self.validates, "test": True}
        return [split for split in uses if uses[split]]

    @property
    def draws_curve(self) -> bool:
        return self.trains and bool(self.values.get("data.curve_lengths"))


@dataclass(frozen=True)
class Condition:
    when: str  # completes "It is read only when ..."
    holds: Callable[[Usage], bool]
    hint: str = ""  # added to the warning


def is_null(key: str) -> Condition:
    return Condition(f"{key} is null", lambda usage: usage.values.get(key) is None)


def equals(key: str, value: str) -> Condition:
    return Condition(f"{key} is {value}", lambda usage: usage.values.get(key) == value)


TRAINING = Condition("training", lambda usage: usage.trains)
VALIDATING = Condition("a training run validates", lambda usage: usage.validates)
TEACHING = Condition("training from a teacher", lambda usage: usage.may_use_teacher)
EXPLORING = Condition("training from rewards", lambda usage: usage.may_use_rewards)
NETWORK_RUNS = Condition("the solver runs a network", lambda usage: usage.runs_network)
ROLLING_OUT = Condition("the solver makes rollouts", lambda usage: usage.rolls_out)
SEARCHING = Condition("the solver is a local search", lambda usage: usage.takes_steps)
SAMPLING = Condition("the task's operators can be sampled", lambda usage: usage.samples_operators)
DENSITY_COUNTS = Condition("the task's instances have a density", lambda usage: usage.uses_density)
READING = Condition(
    "instances come from files", lambda usage: any(map(usage.reads_file, usage.splits))
)
GENERATING = Condition(
    "instances are generated",
    lambda usage: usage.draws_curve or not all(map(usage.reads_file, usage.splits)),
)
GENERATING_TO_TRAIN = Condition(
    "training on generated instances", lambda usage: usage.trains and not usage.reads_file("train")
)

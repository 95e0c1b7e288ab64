"""Which operator to apply next, from what each has lately gained for its time."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

ArmT = TypeVar("ArmT", bound=Hashable)

_FADING = 0.97  # of an arm's record, with each slice's worth of time that any arm gets
_MOST_REWARD = 3.0


@dataclass
class _Record:
    reward: float = 0.0
    slices: float = 0.0  # its time

    @property
    def rate(self) -> float:
        """An arm that has not been tried is taken to gain as usual in one slice."""
        return (2 * self.reward + 1) / (self.slices + 1)


class Bandit(Generic[ArmT]):
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._records: dict[ArmT, _Record] = {}

    def choose(self, arms: Sequence[ArmT]) -> ArmT:
        odds = np.array([self._records.setdefault(arm, _Record()).rate for arm in arms]) ** 2
        return arms[self._rng.choice(len(arms), p=odds / odds.sum())]

    def note(self, arm: ArmT, reward: float, slices: float) -> None:
        for record in self._records.values():
            record.reward *= _FADING**slices
            record.slices *= _FADING**slices
        record = self._records.setdefault(arm, _Record())
        record.reward += reward
        record.slices += slices


class Rewards:
    """Gains shrink as a run goes on, so each is measured against those of its time."""

    def __init__(self) -> None:
        self._usual: float | None = None

    def of(self, gain: float) -> float:
        if gain <= 0:
            return 0.0
        if gain == np.inf:  # the first solution
            return 1.0
        self._usual = gain if self._usual is None else self._usual**0.7 * gain**0.3
        return min(_MOST_REWARD, gain / self._usual)


@dataclass
class Size:
    """The share of the variables that one kind of part frees."""

    share: float = 0.15
    _uses: int = 0

    def adapt(self, is_finished: bool, was_worth_its_time: bool) -> None:
        """It shrinks if HiGHS did not finish the part, and grows if that was too easy."""
        self._uses += 1
        factor = 1 + 0.9 / self._uses**0.5
        if not is_finished:
            self.share /= factor
        elif not was_worth_its_time:
            self.share = min(1.0, self.share * factor)

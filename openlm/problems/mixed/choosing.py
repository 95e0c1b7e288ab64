"""Which operator to apply next, and to how large a part.

Each candidate gets an estimate of what it would gain for its time. A bandit makes the first, from
what has lately been gained, and a small network corrects it from the features below.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from openlm.problems.mixed.neighbourhoods import RANKINGS, Kind
from openlm.problems.mixed.situation import SITUATION_FEATURES, Situation
from openlm.problems.programs.tolerance import Reals

SEARCH, WHOLE, PARTS = OPERATORS = "local search", "HiGHS", "parts"
FEATURES = len(OPERATORS) + 3 + len(RANKINGS) + 8 + SITUATION_FEATURES

_FACTORS = (0.4, 0.65, 1.0, 1.55, 2.5)  # the sizes on offer, beside a kind's present one
_FIRST_SHARE = 0.15
_FADING = 0.97  # of a record, with each slice's worth of time that goes by
_MOST_REWARD = 3.0
# Only HiGHS raises the bound, and its best solutions come after a long silence. So it gets at least
# the first share of the time, and the second near a proof, or if there is no local search.
_LEAST_FOR_WHOLE, _NEAR_A_PROOF = (0.06, 0.45), 0.02


class Choice(NamedTuple):
    operator: str
    kind: Kind | None = None
    share: float = 1.0  # of the variables that the kind ranks


class Example(NamedTuple):
    """What came of one choice, to learn from."""

    features: Reals
    estimate: float  # the bandit's, as the logarithm of the reward in a slice
    reward: float
    slices: float


def corrections(network: NDArray, features: Reals) -> Reals:
    """`network` is [FEATURES + 2, width]: a hidden layer, its bias, and the output layer."""
    return np.tanh(features @ network[:-2] + network[-2]) @ network[-1]


@dataclass
class _Record:
    reward: float = 0.0  # these two fade
    slices: float = 0.0
    total: float = 0.0  # of its slices
    fruitless: float = 0.0  # those since its last gain
    finished: float = 0.5  # the recent share of its parts that HiGHS has finished
    uses: int = 0

    @property
    def log_rate(self) -> float:
        """An arm that has not been tried is taken to gain as usual in one slice."""
        return math.log((2 * self.reward + 1) / (self.slices + 1))


@dataclass
class Chooser:
    """Without a `network` it is the bandit alone. A `greed` of 0 chooses uniformly."""

    network: NDArray | None = None
    greed: float = 2.0  # a candidate's odds are its estimate to this power
    examples: list[Example] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._records: dict[str | Kind, _Record] = defaultdict(_Record)
        self._shares: dict[Kind | bool, float] = {}  # by kind, and pooled by `among_used`
        self._credit = dict.fromkeys(OPERATORS, 0.0)  # the slices that each is owed
        self._wanted = dict.fromkeys(OPERATORS, 0.0)  # its share of the time
        self._usual_gain: float | None = None

    def choose(
        self,
        operators: Sequence[str],
        kinds: Sequence[Kind],
        situation: Situation,
        rng: np.random.Generator,
    ) -> tuple[Choice, Example]:
        """Operators share the time by their odds, and a part is drawn by its own."""
        choices = [Choice(name) for name in operators if name != PARTS]
        alone = len(choices)
        for kind in kinds if PARTS in operators else ():
            shares = sorted({min(1.0, self._share_of(kind) * factor) for factor in _FACTORS})
            choices += [Choice(PARTS, kind, share) for share in shares]
        own = np.array([self._features(choice, situation) for choice in choices])
        features = np.column_stack([own, np.tile(situation.features(), (len(own), 1))])
        first = np.array([self._estimate(choice) for choice in choices])
        rates = np.exp(first + (0 if self.network is None else corrections(self.network, features)))

        by_operator = dict(zip(operators, rates[:alone], strict=False))
        if PARTS in operators:
            odds = rates[alone:] ** self.greed
            by_operator[PARTS] = rates[alone:] @ (odds := odds / odds.sum())
        name = self._next_operator(by_operator, situation)
        at = alone + rng.choice(len(odds), p=odds) if name == PARTS else operators.index(name)
        return choices[at], Example(features[at], first[at], 0.0, 0.0)

    def note(
        self, choice: Choice, example: Example, gain: float, slices: float, is_finished: bool
    ) -> None:
        reward = self._reward(gain)
        self.examples.append(example._replace(reward=reward, slices=slices))
        for record in self._records.values():
            record.reward *= _FADING**slices
            record.slices *= _FADING**slices
        for name, wanted in self._wanted.items():
            self._credit[name] += slices * (wanted - (name == choice.operator))
        by_kind = [] if choice.kind is None else [self._records[choice.kind]]
        for record in (self._records[choice.operator], *by_kind):
            record.reward += reward
            record.slices += slices
            record.total += slices
            record.fruitless = 0 if gain else record.fruitless + slices
            record.finished += (is_finished - record.finished) / 2
            record.uses += 1
        if (kind := choice.kind) is not None:
            self._resize(kind, choice.share, is_finished, gain > 0 and slices > 0.25)

    def _next_operator(self, rates: dict[str, float], situation: Situation) -> str:
        total = sum(rate**self.greed for rate in rates.values())
        wanted = {name: rate**self.greed / total for name, rate in rates.items()}
        least = _LEAST_FOR_WHOLE[bool(situation.gap < _NEAR_A_PROOF or not situation.has_search)]
        if wanted.get(WHOLE, 1) < least:
            rest = (1 - least) / (1 - wanted[WHOLE])
            wanted = {name: share * rest for name, share in wanted.items()} | {WHOLE: least}
        self._wanted = dict.fromkeys(OPERATORS, 0.0) | wanted
        return max(wanted, key=lambda name: self._credit[name] + wanted[name])

    def _share_of(self, kind: Kind) -> float:
        return self._shares.get(kind) or self._shares.get(kind.among_used, _FIRST_SHARE)

    def _resize(
        self, kind: Kind, share: float, is_finished: bool, was_worth_its_time: bool
    ) -> None:
        """A part shrinks if HiGHS did not finish it, and grows if it was too easy."""
        factor = 1 + 0.9 / self._records[kind].uses ** 0.5
        factor = 1 / factor if not is_finished else 1 if was_worth_its_time else factor
        self._shares[kind] = share = min(1.0, max(1e-5, share * factor))
        pooled = self._shares.get(kind.among_used, _FIRST_SHARE)
        self._shares[kind.among_used] = pooled**0.6 * share**0.4

    def _reward(self, gain: float) -> float:
        """Gains shrink as a run goes on, so each is measured against those of its time."""
        if gain in (0, math.inf):  # the latter is the first solution
            return min(gain, 1.0)
        self._usual_gain = (self._usual_gain or gain) ** 0.7 * gain**0.3
        return min(_MOST_REWARD, gain / self._usual_gain)

    def _estimate(self, choice: Choice) -> float:
        estimate = self._records[choice.operator].log_rate
        if choice.kind is None:
            return estimate
        resized = math.log(choice.share / self._share_of(choice.kind))
        return estimate + self._records[choice.kind].log_rate - 2 * resized**2

    def _features(self, choice: Choice, situation: Situation) -> list[float]:
        record = self._records[choice.operator]
        spent = sum(self._records[name].total for name in OPERATORS)
        features = [float(choice.operator == name) for name in OPERATORS]
        features += [
            record.log_rate / 2,
            record.total / (1 + spent),
            math.log1p(record.fruitless) / 2,
        ]
        if (kind := choice.kind) is None:
            return features + [0.0] * (len(RANKINGS) + 8)
        record, resized = self._records[kind], math.log(choice.share / self._share_of(kind))
        count = choice.share * (situation.used if kind.among_used else situation.whole)
        return [
            *features,
            *(float(kind.ranking.startswith(name)) for name in RANKINGS),
            *(kind.among_used - 0.5, record.log_rate, math.log1p(record.uses) / 2),
            *(2 * record.finished - 1, resized, resized**2),
            *(math.log(choice.share) / 2 + 1, math.log1p(count) / 2 - 2),
        ]

"""Which operator to apply next, and to how large a part.

Each candidate gets an estimate of what it would gain for its time. A bandit makes the first, from
what has lately been gained, and a small network corrects it from the features below.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from openlm.problems.mixed.neighbourhoods import RANKINGS, ROUNDING, Kind
from openlm.problems.mixed.situation import SITUATION_FEATURES, Situation
from openlm.problems.programs.tolerance import Reals

SEARCH, WHOLE, PARTS = OPERATORS = "local search", "HiGHS", "parts"
FEATURES = len(OPERATORS) + 3 + len(RANKINGS) + 8 + SITUATION_FEATURES

_FACTORS = (0.4, 0.65, 1.0, 1.55, 2.5)  # the sizes on offer, beside a kind's present one
_FIRST_SHARE = 0.15
# A record fades with each slice's worth of time that goes by, and further with each of its own.
_FADING, _OWN_FADING = 0.97, 0.85
_MOST_REWARD = 5.0
_MOST_CREDIT = 4.0  # slices: HiGHS has one core, and cannot always use its share
_AIM = 0.6  # of its time: what a part should take
_NEAR_A_PROOF = 0.02  # a gap


class Choice(NamedTuple):
    operator: str
    kind: Kind | None = None
    share: float = 1.0  # of the variables that the kind ranks


class Example(NamedTuple):
    """What came of one choice, to learn from."""

    features: Reals
    estimate: float  # the bandit's, as the logarithm of the reward in a slice
    reward: float = 0.0
    slices: float = 0.0
    gain: float = 0.0  # in cost, which is inf for the first solution


def corrections(network: NDArray, features: Reals) -> Reals:
    """`network` is [FEATURES + 2, width]: a hidden layer, its bias, and the output layer."""
    return np.tanh(features @ network[:-2] + network[-2]) @ network[-1]


def _least_shares(situation: Situation) -> list[tuple[str, float]]:
    """Of the time, for operators whose worth their recent gains do not show. The last prevails.

    Only HiGHS raises the bound, and its best solutions come after a long silence. On a cover or
    with soft rows, the search soon passes whatever parts have gained, so they pay only at the end.
    """
    if not situation.has_solution and situation.progress > 0.25:
        return [(WHOLE, 0.75)]
    if situation.gap < _NEAR_A_PROOF or not situation.has_search:
        return [(WHOLE, 0.45)]
    if situation.suits_search and situation.progress < 0.88:
        return [(SEARCH, 0.99), (WHOLE, 0.03)]
    return [(WHOLE, 0.06)]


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
        # A share is that of all kinds with the same `among_used`, times the kind's own factor.
        self._scales: dict[Kind | bool, float] = defaultdict(lambda: 1.0)
        self._credit = dict.fromkeys(OPERATORS, 0.0)  # the slices that each is owed
        self._wanted = dict.fromkeys(OPERATORS, 0.0)  # its share of the time
        self._usual_gain: float | None = None

    def choose(
        self,
        operators: Sequence[str],
        kinds: Sequence[Kind],
        situation: Situation,
        rng: np.random.Generator,
        busy: Collection[str] = (),
    ) -> tuple[Choice, Example]:
        """Operators share the time by their odds, and a part is drawn by its own.

        Those that are `busy` on other cores cannot be chosen, but have their share.
        """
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
        self._wanted = self._shares_of_time(by_operator, situation)
        idle = (name for name in operators if name not in busy)
        name = max(idle, key=lambda name: self._credit[name] + self._wanted[name])
        at = alone + rng.choice(len(odds), p=odds) if name == PARTS else operators.index(name)
        return choices[at], Example(features[at], first[at])

    def note(
        self, choice: Choice, example: Example, gain: float, slices: float, is_finished: bool
    ) -> None:
        reward = self._reward(gain)
        self.examples.append(example._replace(reward=reward, slices=slices, gain=gain))
        for record in self._records.values():
            record.reward *= _FADING**slices
            record.slices *= _FADING**slices
        for name, wanted in self._wanted.items():
            owed = self._credit[name] + slices * (wanted - (name == choice.operator))
            self._credit[name] = min(_MOST_CREDIT, max(-_MOST_CREDIT, owed))
        by_kind = [] if choice.kind is None else [self._records[choice.kind]]
        for record in (self._records[choice.operator], *by_kind):
            record.reward = record.reward * _OWN_FADING**slices + reward
            record.slices = record.slices * _OWN_FADING**slices + slices
            record.total += slices
            record.fruitless = 0 if gain else record.fruitless + slices
            record.finished += (is_finished - record.finished) / 2
            record.uses += 1
        if (kind := choice.kind) is not None:
            self._resize(kind, choice.share, is_finished, gain > 0, slices)

    def _shares_of_time(self, rates: dict[str, float], situation: Situation) -> dict[str, float]:
        total = sum(rate**self.greed for rate in rates.values())
        wanted = {name: rate**self.greed / total for name, rate in rates.items()}
        for one, least in _least_shares(situation) if self.greed else ():
            if wanted.get(one, 1) < least:
                rest = (1 - least) / (1 - wanted[one])
                wanted = {name: share * rest for name, share in wanted.items()} | {one: least}
        return dict.fromkeys(OPERATORS, 0.0) | wanted

    def _share_of(self, kind: Kind) -> float:
        pooled = 1.0 if kind == ROUNDING else self._scales[kind.among_used]
        return min(1.0, max(1e-5, _FIRST_SHARE * pooled * self._scales[kind]))

    def _resize(
        self, kind: Kind, share: float, is_finished: bool, has_gained: bool, slices: float
    ) -> None:
        """A part shrinks if HiGHS did not finish it, and grows if it was too easy."""
        if not is_finished:
            factor = 0.8 if has_gained else 0.55
        else:
            factor = min(2.0, max(1.0, _AIM / max(slices, 1e-3)) ** 0.3) * (
                1 if has_gained else 1.15
            )
        present, wanted = self._share_of(kind), min(1.0, max(1e-5, share * factor))
        step = (wanted / present) ** (self._records[kind].uses ** -0.25)
        pooled = 1.0 if kind == ROUNDING else step ** (1 + self._records[PARTS].uses / 4) ** -0.5
        self._scales[kind.among_used] *= pooled**0.8
        self._scales[kind] *= step / pooled**0.8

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

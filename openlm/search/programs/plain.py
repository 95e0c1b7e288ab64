"""The search on a binary program, written to be read. Tests hold the kernel to it.

A step offers some flips, the policy draws one, and the weights of rows that stay violated grow. The
flips either repair violated hard rows or lower the cost: being cheaper than the best solution so
far is one more constraint. Nothing is kept here that could be worked out from the definitions.
"""

import numpy as np
import torch
from torch import Tensor

from openlm.core.network import Policy, run
from openlm.core.noise import Noise
from openlm.core.observation import choose
from openlm.kernels.named_features import FeatureSet
from openlm.kernels.programs.controls import (
    DRAWS_PER_STEP,
    FIRST_REPAIR,
    FIRST_WEIGHT,
    HEAVY_WEIGHT,
    KICK_FLIPS,
    KICK_PERIOD,
    LOWER_COST,
    MOST_HALVINGS,
    MOST_PICKS,
    MOST_WEIGHT,
    PLACE_BITS,
    REPAIR,
    SCALE_DOWN_BITS,
    TYPICAL_OVER,
    UNIT,
    Controls,
    controls_from,
)
from openlm.kernels.programs.rows import CLAUSE, Assignment, Encoding
from openlm.search import expressions
from openlm.search.policy_table import inputs_at
from openlm.search.weights import control_outputs


class PlainSearch:
    def __init__(self, encoding: Encoding, noise: Noise) -> None:
        """`noise` has one row, on the CPU."""
        self.encoding = encoding
        self.rows = encoding.rows
        self.noise = noise
        self.values = encoding.first_values.copy()
        self.steps = 0
        self.last_move = np.zeros(len(self.values), np.int64)  # the step's number, from 1
        is_hard = self.rows.soft_weights == 0
        self.weights = {int(row): FIRST_WEIGHT for row in np.flatnonzero(is_hard)}
        self.growth_so_far = 1.0
        self.typical_change = encoding.mean_soft_weight
        self.slack = self.rows.slack_at_zero.tolist()
        for variable in np.flatnonzero(self.values).tolist():
            for row, effect in self._occurrences(variable):
                self.slack[row] += effect
        violated = [row for row, slack in enumerate(self.slack) if slack < 0]
        self.violated_hard = [row for row in violated if row in self.weights]
        self.violated_soft = [row for row in violated if row not in self.weights]
        self.best_penalty = encoding.penalty_limit
        self.best_values: Assignment | None = None
        self._note_best()

    @property
    def penalty(self) -> int:
        return sum(self.rows.soft_weights[self.violated_soft].tolist())

    @property
    def is_done(self) -> bool:
        return self.encoding.is_refuted or not (self.violated_hard or self.violated_soft)

    def decide(
        self, features: FeatureSet, policy: Policy, uniform: Tensor | None, device: torch.device
    ) -> int:
        """The variable to flip. Choosing it also raises weights, which are the policy's memory."""
        controls = controls_from(control_outputs(features, policy, device))
        phase = self._phase(controls)
        picked = [] if phase == LOWER_COST else self._pick_rows(phase, controls)
        if phase == LOWER_COST:
            offered = self._cheaper_flips(controls.cost_sample)
        else:
            offered = self._repairing_flips(picked, controls.sample[phase])
        seen = [self._counters(variable, phase, controls) for variable in offered]
        counters = {name: torch.tensor([one[name] for one in seen]) for name in seen[0]}
        entries = expressions.evaluate(features.index, counters, like=counters["gain"])
        logits = run(policy, inputs_at(features, entries[None].to(device))).logits[..., 0]
        variable = offered[int(choose(logits.double(), uniform))]
        period = KICK_PERIOD * (len(self.values) + len(self.weights))
        if self.steps % period >= period - KICK_FLIPS:
            variable = self._below(DRAWS_PER_STEP - 1, len(self.values))
        is_stuck = self.gain(variable, controls) <= 0
        if picked and (is_stuck or self._uniform(1) < controls.raise_anyway[phase]):
            self._raise_weights(picked, controls)
        return variable

    def flip(self, variable: int) -> None:
        if change := self.penalty_change(variable):
            self.typical_change += (abs(change) - self.typical_change) / TYPICAL_OVER
        for row, before, after in self._slacks_if_flipped(variable):
            self.slack[row] = after
            violated = self.violated_hard if row in self.weights else self.violated_soft
            if after < 0 <= before:
                violated.append(row)
            elif before < 0 <= after:  # the last one takes its place
                violated[violated.index(row)] = violated[-1]
                violated.pop()
        self.values[variable] ^= 1
        self.steps += 1
        self.last_move[variable] = self.steps
        self._note_best()

    # What a flip would do.

    def gain(self, variable: int, controls: Controls) -> int:
        """By how much the flip would lower the weighted violation of the hard rows."""

        def violation(row: int, slack: int) -> int:
            if slack >= 0:
                return 0
            weight = self.weights[row]
            slope = float(weight * (UNIT - controls.threshold)) * self.rows.per_coefficient[row]
            return weight * controls.threshold + int(slope * -slack)

        slacks = self._slacks_if_flipped(variable)
        return sum(
            violation(row, before) - violation(row, after)
            for row, before, after in slacks
            if row in self.weights
        )

    def penalty_change(self, variable: int) -> int:
        return sum(
            int(self.rows.soft_weights[row]) * ((after < 0) - (before < 0))
            for row, before, after in self._slacks_if_flipped(variable)
        )

    def _counters(self, variable: int, phase: int, controls: Controls) -> dict[str, int]:
        """The fields of a `Move` that a binary program has."""
        value = int(self.values[variable])
        change = self.penalty_change(variable)
        per_mean_weight = len(self.weights) / max(1, sum(self.weights.values()))
        gain = int(self.gain(variable, controls) * per_mean_weight)
        per_typical_change = UNIT / self.typical_change
        if phase == FIRST_REPAIR:
            halvings = self.steps // (len(self.values) + len(self.weights))
            per_typical_change /= 2 ** min(MOST_HALVINGS, halvings)
        cost_change = int(max(-(2.0**40), min(2.0**40, change * per_typical_change)))
        return {
            "old_value": value,
            "new_value": 1 - value,
            "best_value": value if self.best_values is None else int(self.best_values[variable]),
            "degree": len(self._occurrences(variable)),
            "gain": gain,
            "cost_change": cost_change,
            "net_gain": 4 * gain - cost_change * controls.price // 64,
            "beats_best": int(self.penalty + change < self.best_penalty),
            "idle_steps": self.steps - int(self.last_move[variable] or -(2**20)),
            "phase": phase,
        }

    def _occurrences(self, variable: int) -> list[tuple[int, int]]:
        own = slice(*self.rows.occurrence_starts[variable : variable + 2])
        rows, effects = self.rows.occurrences[own], self.rows.effects[own]
        return list(zip(rows.tolist(), effects.tolist(), strict=True))

    def _slacks_if_flipped(self, variable: int) -> list[tuple[int, int, int]]:
        """Each of the variable's rows, with its slack before and after."""
        direction = -1 if self.values[variable] else 1
        return [
            (row, self.slack[row], self.slack[row] + direction * effect)
            for row, effect in self._occurrences(variable)
        ]

    # Which flips are on offer.

    def _phase(self, controls: Controls) -> int:
        if not self.violated_hard:
            return LOWER_COST
        if self.best_values is None:
            return FIRST_REPAIR
        is_cheaper = self.penalty < self.best_penalty
        chance = controls.cost_while_cheaper if is_cheaper else controls.cost_while_dearer
        return LOWER_COST if self.violated_soft and self._uniform(0) < chance else REPAIR

    def _pick_rows(self, phase: int, controls: Controls) -> list[int]:
        violated = self.violated_hard
        picks = controls.first_picks
        if phase == REPAIR:
            picks = min(MOST_PICKS, 1 + len(violated) // controls.rows_per_pick)
        if len(violated) <= picks:
            return list(violated)
        return [violated[self._below(2 + pick, len(violated))] for pick in range(picks)]

    def _repairing_flips(self, picked: list[int], sample: int) -> list[int]:
        flips = []
        for pick, row in enumerate(picked):
            length = self.rows.starts[row + 1] - self.rows.starts[row]
            if self.rows.kinds[row] == CLAUSE and length > sample:
                flips += self._mostly_cheap(row, 2 + pick, sample)
            else:
                flips += self._helpful(row, 2 + pick)[:sample]
        return flips

    def _mostly_cheap(self, clause: int, draw: int, sample: int) -> list[int]:
        """Distinct variables of a violated clause, whose cheapest literals come first.

        Evenly spaced shares of its length are cubed, so half the sample is from its first eighth.
        """
        literals = self._literals(clause)
        offset = self._word(draw) >> (64 - PLACE_BITS)
        shares = [((slot << PLACE_BITS) + offset) // sample for slot in range(sample)]
        cubes = [share**3 >> (3 * PLACE_BITS - 32) for share in shares]
        span = len(literals) - sample + 1
        return [literals[slot + (cube * span >> 32)] // 2 for slot, cube in enumerate(cubes)]

    def _cheaper_flips(self, sample: int) -> list[int]:
        violated = self.violated_soft
        if len(violated) > sample:
            violated = [violated[self._below(2 + pick, len(violated))] for pick in range(sample)]
        return [self._helpful(row, 2 + pick)[0] for pick, row in enumerate(violated)]

    def _helpful(self, row: int, draw: int) -> list[int]:
        """The variables whose flips would add to the row's sum, from a random place on."""
        literals = self._literals(row)
        first = (self._word(draw) >> 32) * len(literals) >> 32
        rotated = literals[first:] + literals[:first]
        return [literal // 2 for literal in rotated if self.values[literal // 2] != literal % 2]

    def _literals(self, row: int) -> list[int]:
        return self.rows.literals[slice(*self.rows.starts[row : row + 2])].tolist()

    # What the search remembers.

    def _raise_weights(self, picked: list[int], controls: Controls) -> None:
        size = FIRST_WEIGHT * controls.first_raise * self.growth_so_far
        amount = 1 + int(size * min(len(self.violated_hard), controls.crowd) / len(picked))
        for row in picked:
            self.weights[row] = min(MOST_WEIGHT, self.weights[row] + amount)
        self.growth_so_far *= 1 + controls.growth / len(self.weights)
        if size > HEAVY_WEIGHT or sum(self.weights.values()) > HEAVY_WEIGHT * len(self.weights):
            self.weights = {row: 1 + (x >> SCALE_DOWN_BITS) for row, x in self.weights.items()}
            self.growth_so_far /= 2**SCALE_DOWN_BITS

    def _note_best(self) -> None:
        is_solution = not (self.encoding.is_refuted or self.violated_hard)
        if is_solution and self.penalty < self.best_penalty:
            self.best_penalty = self.penalty
            self.best_values = self.values.copy()

    # A step's random numbers. A draw's low half picks a row, and its high half a place in it.

    def _word(self, draw: int) -> int:
        return int(self.noise.word_at(torch.tensor(self.steps * DRAWS_PER_STEP + draw))) % 2**64

    def _below(self, draw: int, bound: int) -> int:
        return self._word(draw) % 2**32 * bound >> 32

    def _uniform(self, draw: int) -> float:
        return (self._word(draw) >> 40) / 2**24

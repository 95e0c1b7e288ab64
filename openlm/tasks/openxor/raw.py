"""OpenXOR as a language model meets it: the instance, and the operators written so far."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from openlm.core.sequences import TeacherForcing, Tokens
from openlm.tasks.openxor.exact import solve_exactly
from openlm.tasks.openxor.instances import Instances, previous


def feature_count(word_bits: int) -> int:
    return 3 * word_bits


def tokens_of(instances: Instances) -> Tokens:
    """A token has its word's bits, and those that a constraint right after it requires."""
    places = torch.arange(instances.word_bits, device=instances.device)
    marks = instances.bits.new_zeros(len(instances), instances.width + 1, dtype=torch.int64)
    marks = marks.scatter_(1, instances.positions.long(), instances.values.long() + 1)[:, 1:, None]
    words, required = instances.bits[..., None] >> places & 1, (marks - 1) >> places & 1
    # Constraints are rare, so they are made to stand out.
    columns = [2.0 * words - 1, 4.0 * (marks > 0) * required, 4.0 * (marks > 0) * (1 - required)]
    return Tokens(torch.cat(columns, -1), instances.inside().bool())


def features_after(operators: Tensor, word_bits: int) -> Tensor:
    """[..., features]: all that a state shows, which is the last operator, or at first NOP."""
    return pad(2.0 * operators[..., None].float(), (0, feature_count(word_bits) - 1))


def teacher_forcing(instances: Instances) -> TeacherForcing:
    """On the one solution that the paper's backtracking finds."""
    solution = solve_exactly(instances)
    counted = instances.inside() * solution.satisfiable[:, None]
    shares = counted / counted.sum().clamp(min=1)
    weights = torch.stack([shares * (1 - solution.ops), shares * solution.ops], -1)
    features = features_after(previous(solution.ops), instances.word_bits)
    return TeacherForcing(tokens_of(instances), features, weights)

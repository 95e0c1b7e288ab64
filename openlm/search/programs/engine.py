"""Running a batch of searches on binary programs in a kernel."""

from collections.abc import Sequence
from functools import partial

from openlm.core.network import Policy
from openlm.core.noise import Noise
from openlm.kernels.named_features import FeatureSet
from openlm.kernels.programs.search import Limits, Search, begin, run
from openlm.search import gpu, weights
from openlm.search.programs.batch import ProgramBatch
from openlm.search.programs.wave import Wave, kernels_agree


def search(
    programs: ProgramBatch,
    features: FeatureSet,
    policies: Sequence[Policy],
    noise: Noise,
    limits: Sequence[Limits],
) -> list[Search]:
    """Each row's search, at its end. Several `policies` divide the rows equally among them."""
    device, budget = programs.device, programs.budget
    tables = weights.for_programs(features, policies, device)
    searches = begin(
        programs.encodings_by_row(), features, tables, noise.keys.cpu().numpy(), limits
    )
    left, made = searches, 0
    if gpu.takes(len(searches), device, features, partial(kernels_agree, features)):
        wave = Wave(features, searches, device)
        rows, made = run(searches, budget, wave.advance, fewest=gpu.fewest_searches())
        wave.finish()
        left = [searches[row] for row in rows]
    if left:
        run(left, budget, made=made)
    return searches

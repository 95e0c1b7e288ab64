"""Running a batch of searches in a kernel: on a GPU where they are many, and else on the CPU."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from openlm.core import clock
from openlm.core.errors import InputError
from openlm.core.network import Policy
from openlm.core.noise import Noise
from openlm.core.observation import Observation
from openlm.core.trees import map_tensors
from openlm.cuda import paths
from openlm.cuda.launch import CudaKernel
from openlm.kernels.named_features import FeatureSet
from openlm.kernels.nogoods import layout
from openlm.kernels.nogoods.layout import BEST, STEPS, VIOLATED, KernelPolicy, SearchStates, Tape
from openlm.search import expressions, policy_table, self_check
from openlm.search.problems import EngineAnswers, IndexedProblems, NogoodBatch, SearchOptions
from openlm.search.rules import Kind, Rule
from openlm.search.self_check import Policies
from openlm.search.slices import Rows, in_slices

KERNEL = CudaKernel(Path(__file__).with_name("search.cu"))
SEARCHES_PER_THREAD = 16  # a warp is slower than a core; this many warps are estimated to match one
_CPU = torch.device("cpu")
_CPU_WAVE = 2**28  # bytes of state, past which searches wait for their turn
MOST_CHOICES = 2**24  # on a tape: several gigabytes, with the activations that training keeps


def search(
    problems: NogoodBatch, plan: SearchOptions, policies: Policies, noise: Noise
) -> EngineAnswers:
    """Run one local search for each row in a kernel, with the moves that `reference.py` makes.

    Several `policies` divide the rows equally among them.
    """
    return _search(problems, plan, policies, noise, None, None)[0]


def search_and_record(
    problems: NogoodBatch, plan: SearchOptions, network: Policy, noise: Noise
) -> tuple[EngineAnswers, Observation, Tensor]:
    """Also every decision's observation and choice, row after row.

    The search runs twice, so that the tape is only as long as the steps that were made.
    """
    policy = layout.kernel_policy([network], plan, problems)
    named = _named_features(plan, [network])
    on_gpu = _suits_gpu(problems, policy, named)
    steps = _search(problems, plan, [network], noise, on_gpu, None)[0].steps
    most = plan.most_choices(problems.indexed)
    if int(steps.sum()) * most > MOST_CHOICES:
        raise InputError(
            f"a training step keeps at most {MOST_CHOICES:,} choices (flips x the most moves of "
            f"a step, here {most:,}): lower data.batch_size, objective.tries or task.train_flips, "
            "or use objective=es, which keeps none"
        )
    exact = replace(plan, limits=steps)  # so that no search can write past its part of the tape
    answers, tape = _search(problems, exact, [network], noise, on_gpu, steps)
    tape = map_tensors(lambda x: x.to(problems.device), tape)
    available = torch.arange(most, device=problems.device) < tape.sizes[:, None]
    seen = tape.features
    if named is not None:
        seen = policy_table.inputs_at(named, seen[..., 0].long())
    return answers, Observation(seen, available), tape.chosen


def _named_features(plan: SearchOptions, policies: Policies) -> FeatureSet | None:
    """The features of the policies' tables, or None if the moves are chosen in another way."""
    if isinstance(plan.features, FeatureSet) and not isinstance(policies, Rule):
        return plan.features
    return None


def _search(
    problems: NogoodBatch,
    plan: SearchOptions,
    policies: Policies,
    noise: Noise,
    on_gpu: bool | None,
    tape_lengths: Tensor | None,
) -> tuple[EngineAnswers, Tape[Tensor]]:
    """Unless `on_gpu` settles it, the last few searches of a GPU's wave finish on the CPU."""
    indexed = problems.indexed
    count = len(problems)
    policy = layout.kernel_policy(policies, plan, problems)
    named = _named_features(plan, policies)
    may_finish_on_cpu = on_gpu is None
    on_gpu = _suits_gpu(problems, policy, named) if on_gpu is None else on_gpu
    device = problems.device if on_gpu else _CPU
    lengths = torch.zeros(count, dtype=torch.int64) if tape_lengths is None else tape_lengths
    tape = Tape.blank(int(lengths.sum()), plan.most_choices(indexed), policy.feature_count, device)
    network = torch.arange(count) * len(policy.packed_weights) // count
    offsets = lengths.cumsum(0) - lengths
    room = torch.cuda.mem_get_info(device)[0] // 2 if device.type == "cuda" else _CPU_WAVE
    at_once = (
        count
        if problems.is_race
        else max(torch.get_num_threads(), room // layout.bytes_per_search(indexed))
    )
    values = []
    counters = []
    for first in range(0, count, at_once):
        rows = slice(first, first + at_once)
        own = replace(plan, limits=plan.limits[rows], progress_steps=plan.progress_steps[rows])
        own_noise = Noise(noise.keys[rows].to(device))
        searches = layout.begin(
            problems[rows],
            own,
            own_noise,
            network[rows],
            offsets[rows],
            keeps_weights=policy.kind == Kind.PAWS,
        )
        _Wave(indexed, searches, policy, named, tape, on_gpu, may_finish_on_cpu).run(problems[rows])
        values.append(searches.best_values().cpu())
        counters.append(searches.counters.cpu())
        del searches
    final = torch.cat(counters)
    assignments = problems.assignments(torch.cat(values))
    return EngineAnswers(assignments, final[:, STEPS], final[:, BEST], final[:, VIOLATED]), tape


class _Wave:
    """Searches whose states are in memory together."""

    def __init__(
        self,
        indexed: IndexedProblems,
        searches: SearchStates[Tensor],
        policy: KernelPolicy[Tensor],
        named: FeatureSet | None,
        tape: Tape[Tensor],
        on_gpu: bool,
        may_finish_on_cpu: bool,
    ) -> None:
        self.indexed = indexed
        self.searches = searches
        self.policy = policy
        self._policy_on_device = map_tensors(lambda x: x.to(searches.value.device), policy)
        self.named = named
        self.tape = tape
        self.on_gpu, self.may_finish_on_cpu = on_gpu, may_finish_on_cpu
        self._limits = searches.limits.cpu().numpy()

    def run(self, problems: NogoodBatch) -> None:
        def advance(rows: Rows, until: int) -> tuple[Rows, bool]:
            rows, solved = self._advance(rows, until)
            if (
                self.on_gpu
                and self.may_finish_on_cpu
                and 0 < len(rows) < _enough_for_gpu()
                and not (solved and problems.is_race)
            ):
                self._finish_on_cpu(problems, torch.from_numpy(rows).to(self.searches.value.device))
                return rows[:0], solved
            return rows, solved

        # Searches that come from a GPU have begun. Slices that did nothing would grow too long.
        in_slices(problems, advance, max(0, int(self.searches.counters[:, STEPS].min())))

    def _advance(self, rows: Rows, until: int) -> tuple[Rows, bool]:
        if self.on_gpu:
            policy = self._policy_on_device
            launch(self.indexed, self.searches, policy, self.tape, rows, until, self.named)
        else:
            with clock.untimed():  # Numba is slow to import
                from openlm.search.cpu.run import advance

            advance(self.indexed, self.searches, self.policy, self.tape, rows, until, self.named)
        counters = self.searches.counters.cpu().numpy()[rows]
        unsolved = counters[:, VIOLATED] > 0
        return rows[unsolved & (counters[:, STEPS] < self._limits[rows])], not unsolved.all()

    def _finish_on_cpu(self, problems: NogoodBatch, rows: Tensor) -> None:
        moved = SearchStates(*(x[rows].cpu() for x in self.searches))
        tape = Tape.blank(0, 1, 1, _CPU)
        _Wave(
            self.indexed,
            moved,
            self.policy,
            self.named,
            tape,
            on_gpu=False,
            may_finish_on_cpu=False,
        ).run(problems[rows])
        for whole, own in zip(self.searches, moved, strict=True):
            whole[rows] = own.to(whole.device)


@cache
def table_kernel(index: str) -> CudaKernel:
    """The CUDA kernel of a table whose entries have this formula, `FeatureSet.index`."""
    return CudaKernel(KERNEL.path, expressions.cuda_definitions(index))


def launch(
    indexed: IndexedProblems,
    searches: SearchStates[Tensor],
    policy: KernelPolicy[Tensor],
    tape: Tape[Tensor],
    rows: Rows,
    until: int,
    named: FeatureSet | None = None,
) -> None:
    device = searches.value.device
    choices = policy.picks * indexed.most_moves + policy.stay
    state = searches._asdict()
    del state["weighted"]
    kernel = KERNEL if named is None else table_kernel(named.index.text)
    kernel(
        warps=len(rows),
        until=until,
        kind=policy.kind,
        noise=policy.noise,
        walk=policy.walk,
        features=policy.feature_count,
        stay=policy.stay,
        picks=policy.picks,
        network_size=policy.packed_weights.shape[1],
        levels=len(policy.level_starts),
        most_variables=indexed.most_variables,
        most_literals=indexed.most_literals,
        most_nogoods=indexed.most_nogoods,
        most_choices=choices,
        tree_size=searches.tree.shape[1],
        records=int(len(tape.sizes) > 0),
        rows=torch.from_numpy(rows).to(device),
        by_count=policy.table.to(device),
        packed_weights=policy.packed_weights.to(device),
        level_starts=policy.level_starts.to(device),
        has_hints=int(len(policy.hints) > 0),
        hints=policy.hints.to(device),
        moves=torch.empty(len(rows), choices, 3, dtype=torch.int32, device=device),
        weights=torch.empty(len(rows), choices, dtype=torch.float32, device=device),
        **{f"tape_{name}": x for name, x in tape._asdict().items()},
        **indexed.on(device)._asdict(),
        **state,
    )


def _enough_for_gpu() -> int:
    return 1 if paths.current().mode == "emulate" else SEARCHES_PER_THREAD * torch.get_num_threads()


def has_work_for_gpu(searches: int) -> bool:
    if searches < _enough_for_gpu():
        paths.say_once(
            f"Batches of fewer than {_enough_for_gpu()} searches go to the CPU cores, "
            "which are quicker for so few"
        )
    return searches >= _enough_for_gpu()


def _suits_gpu(
    problems: NogoodBatch, policy: KernelPolicy[Tensor], named: FeatureSet | None
) -> bool:
    if not paths.cuda_paths_apply(problems.device):
        return False
    if policy.kind == Kind.PAWS or policy.hidden.shape[1]:
        paths.say_once(
            "The CUDA kernel has no PAWS and no second hidden layer, so the CPU cores search"
        )
    elif has_work_for_gpu(len(problems)) and self_check.passes(_search_on, problems.device, named):
        paths.note("kernel", "The search")
        return True
    return False


def _search_on(
    problems: NogoodBatch, plan: SearchOptions, policies: Policies, noise: Noise, on_gpu: bool
) -> EngineAnswers:
    return _search(problems, plan, policies, noise, on_gpu, None)[0]

"""Running the Numba kernel over a batch, on as many threads as torch uses."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from openlm.core.errors import InputError
from openlm.core.noise import Noise
from openlm.core.task import Observation
from openlm.networks.mlp import PolicyNetwork
from openlm.tasks.sat import kernel
from openlm.tasks.sat.features import FEATURES, LOGS
from openlm.tasks.sat.formulas import Formulas, ranges
from openlm.tasks.sat.heuristics import Heuristic, Kind
from openlm.tasks.sat.search import MEMORY, Answers, first_assignment

_SLICE = 2**17  # flips of a row before the rows are shared out again
_MOST_CANDIDATES = 2**24  # several gigabytes, with the activations that training keeps
_PARTS_PER_THREAD = 16  # rows differ in length, so threads take them a few at a time


def search(
    formulas: Formulas,
    chooser: PolicyNetwork | Heuristic,
    noise: Noise,
    max_flips: int,
    deadline: float = math.inf,
    first_wins: bool = False,
    tape: kernel.Tape | None = None,
) -> Answers:
    """The step loop's answers, unless cut short by `deadline` (monotonic) or by `first_wins`."""
    problem, rule = _problem(formulas), _rule(chooser, formulas)
    rows = _rows(formulas, noise)
    tape = _tape(np.zeros(0, np.int64), 0, 0) if tape is None else tape
    scratch, local = _scratch_maker(formulas, rule), threading.local()

    def run(todo: NDArray[np.int64], until: int) -> None:
        if not hasattr(local, "scratch"):
            local.scratch = scratch()
        kernel.advance(problem, rule, rows, local.scratch, tape, todo, until)

    todo, until = np.flatnonzero(~formulas.has_empty_clause[formulas.formula].numpy()), 0
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(threads)
    try:
        while len(todo):
            # With a first winner to look for, slices start short and double.
            until = min(max_flips, until + (min(_SLICE, until + 1024) if first_wins else _SLICE))
            parts = np.array_split(todo, min(len(todo), threads * _PARTS_PER_THREAD))
            jobs = [pool.submit(run, part, until) for part in parts]
            left = min(deadline - time.monotonic(), threading.TIMEOUT_MAX)
            rows.halt[0] = bool(wait(jobs, left).not_done) or time.monotonic() > deadline
            for job in jobs:
                job.result()
            unsolved = todo[rows.unsatisfied[todo] > 0]
            won = first_wins and len(unsolved) < len(todo)
            todo = todo[:0] if won or until == max_flips or rows.halt[0] else unsolved
    finally:
        rows.halt[0] = 1
        pool.shutdown(cancel_futures=True)
    return Answers(*map(torch.from_numpy, (rows.assignment, rows.flips, rows.unsatisfied)))


def search_and_record(
    formulas: Formulas, network: PolicyNetwork, noise: Noise, max_flips: int
) -> tuple[Answers, Observation, Tensor]:
    """Also every decision's observation and choice, row after row.

    The search runs twice, so that the tape is only as long as the flips that were made.
    """
    answers = search(formulas, network, noise, max_flips)
    most = formulas.longest_clause
    if int(answers.flips.sum()) * most > _MOST_CANDIDATES:
        raise InputError(
            f"a training step keeps at most {_MOST_CANDIDATES:,} candidates (flips x the longest "
            f"clause, here {most:,}): lower data.batch_size, objective.tries or task.train_flips"
        )
    tape = _tape((answers.flips.cumsum(0) - answers.flips).numpy(), int(answers.flips.sum()), most)
    search(formulas, network, noise, max_flips, tape=tape)
    available = torch.arange(most) < torch.from_numpy(tape.sizes)[:, None]
    return (
        answers,
        Observation(torch.from_numpy(tape.seen), available),
        torch.from_numpy(tape.chosen),
    )


def _longest(starts: Tensor) -> int:
    return max(1, int(starts.diff().max())) if len(starts) > 1 else 1


def _tape(offsets: NDArray[np.int64], decisions: int, most: int) -> kernel.Tape:
    seen = np.zeros((decisions, most, FEATURES), np.float32)
    return kernel.Tape(offsets, seen, np.zeros(decisions, np.int64), np.zeros(decisions, np.int64))


def _problem(formulas: Formulas) -> kernel.Problem:
    return kernel.Problem(
        formula=formulas.formula.numpy(),
        first_clause=formulas.clauses.first.numpy(),
        clause_starts=formulas.clauses.starts.numpy().view(np.uint64),
        literals=formulas.clauses.items.numpy().view(np.uint32),
        first_literal=formulas.occurrences.first.numpy(),
        chunks=_chunks(formulas),
    )


def _chunks(formulas: Formulas) -> NDArray[np.uint32]:
    """The occurrences. Every literal's first chunk, in order, is followed by all further ones."""
    literal, place = (x.numpy() for x in ranges(formulas.occurrences.starts.diff()))
    literals, slot = len(formulas.occurrences.starts) - 1, place % kernel.CHUNK
    opens = (slot == 0) & (place > 0)
    chunk = np.where(place < kernel.CHUNK, literal, literals - 1 + np.cumsum(opens))
    chunks = np.zeros((literals + opens.sum(), kernel.CHUNK + 1), np.uint32)
    chunks[:, :-1] = _most_clauses(formulas) + np.arange(kernel.CHUNK)
    chunks[chunk, slot] = formulas.occurrences.items.numpy()
    chunks[chunk[:-1][opens[1:]], -1] = chunk[opens]
    return chunks.ravel()


def _most_clauses(formulas: Formulas) -> int:
    return _longest(formulas.clauses.first)


def _rows(formulas: Formulas, noise: Noise) -> kernel.Rows:
    own = noise.fork("task")  # as the step loop gives it to the task
    assignment = first_assignment(formulas, own).numpy()
    states = np.zeros((len(formulas), _most_clauses(formulas) + kernel.CHUNK), np.int64)
    states[:, -kernel.CHUNK :] = 2**31  # the padding's clauses: too true for any flips to break
    return kernel.Rows(
        choice_keys=noise.keys.numpy(),
        clause_keys=own.fork("clause").keys.numpy(),
        assignment=assignment,
        last_flip=np.zeros(assignment.shape, np.int64),
        flip_counts=np.zeros(assignment.shape, np.int32),
        states=states,
        flips=np.zeros(len(formulas), np.int64),
        unsatisfied=np.ones(len(formulas), np.int64),
        halt=np.zeros(32, np.int64)[16:17],  # in a cache line that nothing else writes
    )


def _scratch_maker(formulas: Formulas, rule: kernel.Rule) -> Callable[[], kernel.Scratch]:
    regions = _most_clauses(formulas) // (64 * kernel.FAN**2) + 1
    candidates, occurrences = formulas.longest_clause, _longest(formulas.occurrences.starts)

    def own_lines(shape: int | tuple[int, int], dtype: type) -> NDArray:
        """Zeros that share no cache line with another thread's."""
        count = int(np.prod(shape))
        return np.zeros(count + 64, dtype)[32 : 32 + count].reshape(shape)

    return lambda: kernel.Scratch(
        makes=own_lines(_longest(formulas.occurrences.first), np.int64),
        bit_set=own_lines(regions * kernel.FAN**2, np.uint64),
        block_counts=own_lines(regions * kernel.FAN, np.int64),
        region_counts=own_lines(regions, np.int64),
        changed=own_lines(2 * occurrences + 1, np.uint32),
        breaks=own_lines(candidates, np.int64),
        seen=own_lines((candidates, FEATURES), np.float32),
        weights=own_lines(candidates, np.float32),
        activations=own_lines((2, len(rule.outputs)), np.float32),
    )


@torch.no_grad()
def _rule(chooser: PolicyNetwork | Heuristic, formulas: Formulas) -> kernel.Rule:
    if isinstance(chooser, Heuristic):
        first, second = map(float, chooser.parameters)
        counts = np.arange(_longest(formulas.occurrences.starts) + 1)
        table = (first + counts) ** -second if chooser.kind == Kind.PROBSAT else counts
        none = np.zeros((0, 0, 0), np.float32)
        weights = table.astype(np.float32)
        return kernel.Rule(
            int(chooser.kind), first, second, weights, 0, none.ravel(), none, none.ravel()
        )

    with torch.autocast("cpu", enabled=False):
        first_map, *hidden_maps, (outputs, _) = chooser.affine_maps()
    width = -(-outputs.shape[1] // kernel.LANES) * kernel.LANES

    def padded(weight: Tensor, bias: Tensor, inputs: int) -> NDArray[np.float32]:
        matrix = np.zeros((inputs + 1, width), np.float32)
        matrix[: weight.shape[1], : len(bias)] = weight.detach().T.numpy()
        matrix[inputs, : len(bias)] = bias.detach().numpy()
        return matrix

    inputs = padded(*first_map, FEATURES).reshape(FEATURES + 1, -1, kernel.LANES).swapaxes(0, 1)
    hidden = np.array([padded(*pair, width) for pair in hidden_maps], np.float32)
    return kernel.Rule(
        kind=int(Kind.POLICY),
        first=0.0,
        second=0.0,
        table=LOGS.numpy(),
        memory=MEMORY,
        inputs=torch.tensor(inputs.ravel()).numpy(),  # torch aligns it to a cache line
        hidden=hidden.reshape(-1, width + 1, width),
        outputs=np.pad(outputs[0].detach().numpy(), (0, width - outputs.shape[1])),
    )

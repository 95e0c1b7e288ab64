"""OpenXOR behind the task interface."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import torch
from torch import Tensor

from openlm.core.abilities import (
    Description,
    FastPredictions,
    FastRollout,
    FileFormat,
    OwnBeam,
    Picture,
    Prompts,
    Proof,
    Reply,
    Teacher,
)
from openlm.core.errors import InputError, check_choice, check_int, check_number
from openlm.core.network import Policy, takes
from openlm.core.noise import Noise
from openlm.core.observation import Episodes, Examples, LossTerm, Observation
from openlm.core.overrides import STEP_METHODS, overridden_after
from openlm.core.problem import Line, Record
from openlm.core.sequences import Tokens
from openlm.core.settings import Setting, check_settings
from openlm.core.task import Task
from openlm.core.usage import NETWORK_RUNS, TEACHING
from openlm.cuda import paths
from openlm.files.sources import Source
from openlm.problems.built_in import BUILT_IN
from openlm.rollout.loop import to_logits
from openlm.tasks.openxor import files, generator, prompt, prover, replies, teachers, verifier
from openlm.tasks.openxor.grading import Submission, as_answers
from openlm.tasks.openxor.instances import MAX_LENGTH, MAX_WORD_BITS, Answers, Instances
from openlm.tasks.openxor.observation import Observer
from openlm.tasks.openxor.raw import feature_count, features_after, teacher_forcing, tokens_of
from openlm.tasks.openxor.scan import scan_rollout
from openlm.tasks.openxor.timeline import Preview, Timeline
from openlm.tasks.openxor.transitions import apply_operator

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from torchmetrics import Metric

_TEACHERS = {"reachable": teachers.reachable, "backtracking": teachers.backtracking}

# Without a table the scan runs the network twice per position. That beats the step loop only while
# the loop's fixed cost per step is spread over fewer rows than this. A GPU's figure is an estimate.
_CPU_ROWS, _GPU_ROWS = 256, 2**16


@dataclass(frozen=True)
class State:
    """Definition 5. All rows are at the same position."""

    accumulator: Tensor  # uint8 [rows]
    position: int | Tensor  # an int with a preview; else int64 [1], as a graph would freeze an int
    ops: Tensor  # uint8 [width, rows]: those applied so far
    timeline: Timeline
    preview: Preview | None


@dataclass(frozen=True)
class OpenXOR(
    Task[Instances, State],
    Teacher[Instances],
    FileFormat[Instances],
    FastRollout[Instances],
    FastPredictions[Instances],
    Picture[Instances],
    OwnBeam,
    Proof,
    Prompts[Instances],
    Description[Instances],
):
    window: Annotated[
        int,
        Setting(
            "The words that the policy sees, from the current one on.",
            low=1,
            high=64,
            used_only_when=(NETWORK_RUNS,),
            shapes_policy=True,
        ),
    ] = 5
    word_bits: Annotated[
        int,
        Setting(
            "The bits in a word. 1 is the paper's problem.",
            low=1,
            high=MAX_WORD_BITS,
            shapes_policy=True,
        ),
    ] = 1
    see_constraint: Annotated[
        bool,
        Setting(
            "Whether the policy sees the next constraint's value, and the operators left until it.",
            used_only_when=(NETWORK_RUNS,),
            shapes_policy=True,
        ),
    ] = True
    see_position: Annotated[
        bool,
        Setting(
            "Whether the policy sees position / n.",
            used_only_when=(NETWORK_RUNS,),
            shapes_policy=True,
        ),
    ] = False
    mask_window: Annotated[
        bool,
        Setting(
            "Whether the words past the next constraint are hidden.",
            used_only_when=(NETWORK_RUNS,),
            shapes_policy=True,
        ),
    ] = False
    teacher: Annotated[
        str,
        Setting(
            "reachable gives every operator that keeps the next constraint within reach. "
            "backtracking is the paper's teacher, with one solution.",
            choices=_TEACHERS,
            used_only_when=(TEACHING,),
        ),
    ] = "reachable"
    stop_at_violation: Annotated[
        bool, Setting("Scores a rollout as if it ended at its first violated checkpoint.")
    ] = False
    raw: Annotated[
        bool,
        Setting(
            "For a network that encodes: it sees the whole instance and its last operator, and "
            "nothing else. It is taught the one solution of backtracking.",
            used_only_when=(NETWORK_RUNS,),
            shapes_policy=True,
        ),
    ] = False

    name = "openxor"
    formats, file_suffixes = BUILT_IN[name].formats, BUILT_IN[name].suffixes
    own_beam_class = "openlm.tasks.openxor.beam.Beam"  # the paper's, for `solver=beam`
    headline = "exact_accuracy"
    failure_kinds = replies.FAILURES
    draws_for_wandb_only = True
    ignores_padding = True
    batches_at_once = 16

    def __post_init__(self) -> None:
        check_settings(self, "task")
        if self.mask_window and not self.see_constraint:
            raise InputError("task.mask_window shows where a constraint is: set see_constraint too")

    @property
    def observer(self) -> Observer:
        return Observer(**{x: getattr(self, x) for x in self.policy_fields if x != "raw"})

    @property
    def network_shape(self) -> tuple[int, int]:
        return feature_count(self.word_bits) if self.raw else self.observer.feature_count, 2

    @property
    def has_description(self) -> bool:
        return self.raw

    @property
    def encoded_size(self) -> int:
        return 64

    def describe(self, instances: Instances) -> Tokens:
        return tokens_of(instances)

    @property
    def headline_target(self) -> float | None:
        """With wider words or `raw`, validation is slow and few runs become exact."""
        return 1.0 if self.word_bits == 1 and not self.raw else None

    def check_size(self, length: int, density: float, prefix: str) -> None:
        check_int(f"{prefix}length", length, 1, MAX_LENGTH)
        check_number(f"{prefix}density", density, 0, 1)

    def size(self, length: int, density: float) -> int:
        return files.size(length, generator.checkpoint_count(length, density))

    def generate(self, noise: Noise, length: int, density: float) -> Instances:
        return generator.generate(noise, length, density, self.word_bits)

    def start(self, instances: Instances, noise: Noise) -> State:
        accumulator = instances.bits.new_zeros(len(instances))
        timeline = Timeline.of(self.observer, instances)
        ops = instances.bits.new_zeros(instances.width, len(instances))
        if paths.cuda_paths_apply(instances.device):
            return State(accumulator, torch.zeros_like(timeline.count[:1]), ops, timeline, None)
        return State(accumulator, 0, ops, timeline, Preview(self.observer, timeline))

    def observe(self, instances: Instances, state: State) -> Observation:
        if self.raw:  # before the first step, the last row of `ops` is still all NOP
            return Observation(
                features_after(state.ops[state.position - 1].view(-1), self.word_bits)
            )
        if state.preview is not None:
            return Observation(state.preview.features(int(state.position), state.accumulator))
        position = cast(torch.Tensor, state.position)  # as `start` makes it without a preview
        return Observation(state.timeline.features(self.observer, position, state.accumulator)[0])

    def apply(self, instances: Instances, state: State, operator: Tensor) -> State:
        applied = operator.byte()
        state.ops[state.position] = applied
        word = state.timeline.words[state.position].view(-1)
        accumulator = apply_operator(state.accumulator, word, applied)
        return State(accumulator, state.position + 1, state.ops, state.timeline, state.preview)

    def step_limit(self, instances: Instances) -> int:
        return instances.width

    def answers(self, instances: Instances, state: State) -> Answers:
        return Answers(instances.trim(state.ops.T.contiguous()))

    def verify(self, instances: Instances, answers: Answers) -> verifier.Verdicts:
        return verifier.verify(instances, answers, self.stop_at_violation)

    def demonstrate(self, instances: Instances) -> LossTerm:
        if overridden_after(
            self, "demonstrate", ["observe", "describe"] if self.raw else ["observe"]
        ):
            raise InputError(
                f"OpenXOR's teachers would skip {type(self).__name__}'s own observe: define "
                "demonstrate too, or use objective=reinforce"
            )
        if self.raw:
            return teacher_forcing(instances)
        return _TEACHERS[self.teacher](self.observer, instances)

    def reward(self, instances: Instances, state: State) -> Tensor:
        """Each constraint met is rewarded on its own, to the operators of its stretch."""
        return _constraints_met(instances, self.answers(instances, state).ops)

    def reward_index(self, instances: Instances, steps: Tensor) -> Tensor:
        stretch = torch.searchsorted(instances.positions, steps.int(), right=True)
        return stretch.masked_fill(steps >= instances.lengths[:, None], -1)

    def explore(self, policy: Policy, instances: Instances, noise: Noise) -> Episodes:
        ops = scan_rollout(self.observer, policy, instances, noise)

        def credit(advantages: Tensor) -> Examples:
            stretches = torch.arange(advantages.shape[1], device=ops.device).expand_as(advantages)
            weights = advantages.gather(1, instances.spread(stretches)) * instances.inside()
            return teachers.along(self.observer, instances, ops, weights)

        return Episodes(_constraints_met(instances, ops), credit)

    def rollout_path(self, requested: str, instances: Instances, sample: bool) -> str:
        check_choice("rollout", requested, ("auto", "step", "scan"))
        if requested == "scan" and (self.word_bits > 1 or self.raw):
            need = "task.raw=false" if self.raw else "task.word_bits=1"
            raise InputError(f"rollout=scan needs {need}: use rollout=auto or step")
        if requested == "step" or self.word_bits > 1 or self.raw:
            return "step"
        if self.observer.tabulable:
            return "table and scan"
        fills_a_step = len(instances) >= (_CPU_ROWS if paths.on_host(instances.bits) else _GPU_ROWS)
        return "step" if requested == "auto" and fills_a_step else "scan"

    def fast_rollout(
        self, policy: Policy, instances: Instances, noise: Noise, sample: bool
    ) -> Answers:
        return Answers(scan_rollout(self.observer, policy, instances, noise if sample else None))

    def metrics(self) -> dict[str, "Metric"]:
        from openlm.tasks.openxor import metrics  # torchmetrics is slow to import

        return {
            "exact_accuracy": metrics.ExactAccuracy(),
            "checkpoint_accuracy": metrics.CheckpointAccuracy(),
            "target_accuracy": metrics.TargetAccuracy(),
            "completion_rate": metrics.CompletionRate(),
            "unsatisfiable": metrics.Unsatisfiable(),
        }

    def predictions(
        self, instances: Instances, answers: Answers, verdicts: verifier.Verdicts
    ) -> Iterator[Line]:
        return files.answer_lines(instances, answers, verdicts)

    def prediction_text(
        self,
        ids: Sequence[str | int],
        instances: Instances,
        answers: Answers,
        verdicts: verifier.Verdicts,
    ) -> Iterator[bytes | memoryview]:
        return files.answer_text(ids, instances, answers, verdicts)

    def parse(self, source: Source) -> Iterator[Record]:
        return files.read_instances(source)

    def collate(self, records: Sequence[Record], device: torch.device) -> Instances:
        return files.collate(records, device)

    def check_fits_policy(self, record: Record) -> None:
        if record.data.word_bits != self.word_bits:
            raise InputError(
                f"instance {record.id} has {record.data.word_bits}-bit words, but the policy is "
                f"for task.word_bits={self.word_bits}"
            )

    def draw(self, instances: Instances, answers: Answers) -> "Figure | None":
        if answers.attempted is not None and not answers.attempted[0]:
            return None
        from openlm.tasks.openxor.picture import draw_rollout  # matplotlib is slow

        return draw_rollout(instances, answers.ops)

    def certify(self, policy: Policy, device: torch.device) -> bool | None:
        if prover.obstacle(self.observer) or takes(policy, "memory") or self.raw:
            return None
        if overridden_after(self, "certify", STEP_METHODS):  # the proof is about OpenXOR's steps
            return None
        return prover.prove(self.observer, to_logits(policy), device).counterexample is None

    def prompter(self, template: Path | None) -> Callable[[Instances], list[str]]:
        text = prompt.load_template(template)
        return lambda instances: [
            prompt.write_prompt(line, text) for line in files.instance_lines(instances)
        ]

    def read_replies(
        self, instances: Instances, given: Sequence[Reply | None]
    ) -> tuple[Answers, list[str]]:
        submissions = [
            Submission(None, "transport") if reply is None else replies.classify(reply, length)
            for reply, length in zip(given, instances.lengths.tolist(), strict=True)
        ]
        delivered = torch.tensor([reply is not None for reply in given], device=instances.device)
        answers = replace(as_answers(instances, submissions), reached_solver=delivered)
        return answers, [submission.kind for submission in submissions]


def _constraints_met(instances: Instances, ops: Tensor) -> Tensor:
    """float [rows, constraints]: 1 for a constraint that is met and has operators of its own."""
    met = verifier.reached_values(instances, ops) == instances.values
    return (met & (instances.positions > instances.starts)).float()

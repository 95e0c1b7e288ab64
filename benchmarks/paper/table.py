"""Table 3: the paper's figures beside ours."""

import torch

from benchmarks.paper.intervals import with_interval
from openlm.evaluation.sets import StoredSet
from openlm.files.sources import Input
from openlm.runs.folder import RunFolder
from openlm.tasks.openxor.grading import as_answers, read_answers
from openlm.tasks.openxor.replies import read_reply
from openlm.tasks.openxor.task import OpenXOR
from openlm.tasks.openxor.verifier import verify

HEADER = ("method", "source", "completion", "exact", "checkpoint", "target", "s / instance")

PAPER = {
    "Random": ("100", "0", "50.2", "50.1", "<0.01"),
    "Greedy": ("100", "0", "51.3", "52.7", "<0.01"),
    "GPT-OSS-20B": ("0", "0", "n/a", "n/a", "2.3"),
    "DeepSeek-R1": ("0", "0", "n/a", "n/a", "3.1"),
    "OpenLM": ("100", "76", "84.2", "89.0", "0.8"),
    "Backtracking": ("100", "100", "100", "100", "3.4"),
}


def our_figures(run: RunFolder, instances: StoredSet) -> list[str]:
    """Intervals need each instance's marks, so the run's saved answers are verified again."""
    batch = instances.batch(range(len(instances))).instances
    with Input(run.predictions_file) as given:
        answers = as_answers(batch, read_answers(given.only(), instances, read_reply))
    verdicts = verify(batch, answers, run.config()["task"]["stop_at_violation"])
    tried = verdicts.attempted
    metrics = run.metrics()
    exact = torch.tensor(metrics[f"test/{OpenXOR.headline}"], dtype=torch.float64)
    torch.testing.assert_close(verdicts.solved.double().mean(), exact)
    marks = tried, verdicts.solved, verdicts.checkpoint_share[tried], verdicts.target_met[tried]
    return [*map(with_interval, marks), f"{metrics['test/seconds_per_instance']:.2g}"]


def rows(ours: dict[str, dict[str, RunFolder]], instances: StoredSet) -> list[list[str]]:
    table = []
    for method in PAPER | ours:
        if method in PAPER:
            table.append([method, "paper" if method in ours else "paper; not run", *PAPER[method]])
        for source, run in ours.get(method, {}).items():
            table.append([method, source, *our_figures(run, instances)])
    return table

"""`openlm train`: fit a policy, test it, and leave a run folder."""

from openlm.configuration.job import Job
from openlm.configuration.training import build_training, fit_unless_finished
from openlm.evaluation.driver import score_to_optimise


def run(job: Job) -> float | None:
    """Train, and return the validation score, which a sweeper optimises."""
    training = build_training(job)
    return score_to_optimise(training.task, fit_unless_finished(training), "val")

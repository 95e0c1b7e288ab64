"""`openlm evaluate`: run a solver over a test set, and write its answers and figures."""

from openlm.configuration.answering import opened
from openlm.configuration.evaluating import build_setup, build_test_set, check_folder
from openlm.configuration.job import Job
from openlm.evaluation.driver import score_to_optimise
from openlm.experiment.score import score_into_folder
from openlm.runs.tracking import Tracking


def run(job: Job) -> float | None:
    """Evaluate, and return the task's headline figure, which a sweeper optimises."""
    job.run.tracking = job.build(Tracking, "logger")
    with opened(job) as given:
        setup = build_setup(job, given)
        instances = build_test_set(job, setup, given)
    if job.run.folder is not None:
        check_folder(job, job.run.folder, setup)
    figures = score_into_folder(
        setup,
        instances,
        job.run,
        keep_predictions=job.settings["predictions"],
        show_progress=job.settings["trainer"]["enable_progress_bar"],
    )
    return score_to_optimise(setup.task, figures, "test")

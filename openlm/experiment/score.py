"""Running a solver over a set of instances, with the task's own tries and limits."""

import dataclasses
import logging
from collections.abc import Iterable
from contextlib import ExitStack

from openlm.core import stop
from openlm.core.anytime import Answer, Anytime
from openlm.core.atomic import replacing, write_json
from openlm.core.errors import InputError
from openlm.core.problem import Line
from openlm.evaluation.driver import Evaluation, MetricValues, prediction_bytes, scales
from openlm.evaluation.outcomes import Outcomes
from openlm.evaluation.sets import InstanceSet
from openlm.experiment.picture import save_run_picture
from openlm.experiment.run import Run
from openlm.experiment.setup import Setup
from openlm.runs import devices
from openlm.runs.console import print_figures, progress_bar
from openlm.runs.folder import RunFolder
from openlm.runs.wandb_runs import log_results

log = logging.getLogger(__name__)


def score(setup: Setup, instances: InstanceSet) -> MetricValues:
    """The figures of metrics.json."""
    evaluation = setup.evaluation()
    for _ in setup.results(evaluation, instances):
        pass
    return as_test_figures(evaluation.compute())


def predict(setup: Setup, instances: InstanceSet) -> list[Line]:
    """The lines of predictions.jsonl."""
    results = setup.results(setup.evaluation(scored=False), instances)
    return [line for result in results for line in result.lines()]


def score_answers(setup: Setup, answers: Iterable[Answer]) -> MetricValues:
    """As `score`, over each instance's best try within a budget. The time is all that it took."""
    evaluation: Evaluation | None = None
    lines: list[Line] = []
    for answer in answers:
        if (best := answer.result) is None:
            raise InputError(f"the time ran out before a search of {answer.line['id']} began")
        evaluation = evaluation or dataclasses.replace(setup, task=best.task).evaluation()
        evaluation.update_metrics(dataclasses.replace(best, seconds=answer.seconds))
        lines.append(answer.line)
    if evaluation is None:
        raise InputError("there are no instances")
    # A rate would set one try's work against the time of all.
    rates = {f"{name}_per_second" for name in setup.task.rates}
    figures = {name: value for name, value in evaluation.compute().items() if name not in rates}
    own = setup.task.figures_of_lines(lines) if isinstance(setup.task, Anytime) else {}
    return as_test_figures(figures | own)


def as_test_figures(figures: MetricValues) -> MetricValues:
    return {f"test/{name}": value for name, value in figures.items()}


def score_into_folder(
    setup: Setup, instances: InstanceSet, run: Run, keep_predictions: bool, show_progress: bool
) -> MetricValues:
    """As `score`, and the run's folder also gets the answers, the outcomes and a picture."""
    folder = run.folder
    if folder is None:
        raise ValueError("this run has no folder")
    evaluation = setup.evaluation()
    run.begin(setup.task, setup.solver, device=devices.describe(setup.device))
    with run.in_wandb() as tracked:
        _write_answers(
            folder,
            setup,
            evaluation,
            instances,
            keep_predictions,
            show_progress,
            tracked is not None,
        )
        figures = as_test_figures(evaluation.compute())
        folder.update(test_set=instances.fingerprint())
        write_json(folder.metrics_file, figures)
        print_figures(figures, scales(setup.task))
        if tracked is not None:
            log_results(tracked, folder, figures, run.may_send_picture_of(instances))
        if shortfall := setup.solver.shortfall():
            raise InputError(shortfall)
    return figures


def _write_answers(
    folder: RunFolder,
    setup: Setup,
    evaluation: Evaluation,
    instances: InstanceSet,
    keep_predictions: bool,
    show_progress: bool,
    for_wandb: bool,
) -> None:
    """Write predictions.jsonl. A stopped run leaves its answers so far under another name."""
    task = evaluation.context.task
    outcomes = Outcomes(evaluation.metrics[task.headline])
    stopped = None
    with ExitStack() as stack:
        file = stack.enter_context(replacing(folder.predictions_file)) if keep_predictions else None
        bar = stack.enter_context(progress_bar(show_progress))
        row = bar.add_task("Solving", total=len(instances), note="")
        whole_lines_end = 0

        def advance(count: int) -> None:
            bar.advance(row, count)
            stop.raise_if_stopped()

        evaluation.context = dataclasses.replace(evaluation.context, advance=advance)
        try:
            for number, result in enumerate(setup.results(evaluation, instances)):
                if file is not None:
                    file.writelines(prediction_bytes(result))
                    whole_lines_end = file.tell()
                outcomes.add(result)
                if number == 0:
                    example = result.batch.instances, result.answers
                    save_run_picture(folder, task, [example], for_wandb)
                bar.update(row, completed=evaluation.instances)
                stop.raise_if_stopped()
        except stop.Stopped as error:
            if file is None or not whole_lines_end or folder.predictions_file.exists():
                raise
            file.truncate(whole_lines_end)
            stopped = error
    if stopped is not None:
        log.info("The answers so far: %s", folder.predictions_file.replace(folder.unfinished_file))
        raise stopped
    outcomes.write(folder.outcomes_file)
    if file is not None:
        log.info("Answers: %s", folder.predictions_file)

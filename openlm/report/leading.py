"""Choosing what a report leads with: a figure in which the runs differ."""

from collections.abc import Iterable

from openlm.report import baseline
from openlm.report.runs import SECONDS_TO_TARGET, SOLVED, STEPS_TO_TARGET, Run, Value, group


def differ(values: Iterable[float | None]) -> bool:
    return len(set(values)) > 1


def by_task(runs: list[Run]) -> dict[Value, list[Run]]:
    return group((run for run in runs if run.headline), lambda run: run.settings.get("task"))


def telling_figures(runs: list[Run]) -> list[str]:
    """The keys of metrics.json that tell one task's runs apart, with the one to lead with first.

    The task's other shares, such as the checkpoints met, count only where nothing else differs.
    """
    if has_failures(runs):
        return [SOLVED]
    scored = [run for run in runs if run.score is not None]
    if not scored:
        return []

    def those_that_differ(keys: Iterable[str]) -> list[str]:
        return [
            key for key in keys if differ(run.metrics[key] for run in scored if key in run.metrics)
        ]

    first = scored[0]
    shares = [
        key for key in first.metrics if key.startswith("test/") and first.by(key).scale.is_share
    ]
    main = those_that_differ([first.figure, STEPS_TO_TARGET, SECONDS_TO_TARGET])
    return main or those_that_differ(shares)[:1]


def has_failures(runs: list[Run]) -> bool:
    """Whether a run has no headline figure, as it left some instances unsolved."""
    return any(run.score is None and run.metrics.get(SOLVED) is not None for run in runs)


def led_by_what_differs(runs: list[Run]) -> list[Run]:
    """The runs in the same order, each scored by its task's leading figure."""
    leads = {task: telling_figures(own)[:1] for task, own in by_task(runs).items()}
    return [
        run.by(lead[0]) if (lead := leads.get(run.settings.get("task"))) else run for run in runs
    ]


def remarks(runs: list[Run]) -> list[str]:
    """Sentences on what is the same in all of a task's runs, and so has no plot."""
    tasks = by_task(runs)
    return baseline.remarks(runs) + [
        f"{task}: {remark}" if len(tasks) > 1 else remark
        for task, own in tasks.items()
        for remark in _remarks_on_one_task(own)
    ]


def _remarks_on_one_task(runs: list[Run]) -> list[str]:
    if has_failures(runs):
        label = runs[0].scale.label
        return [f"A run that left an instance unsolved has no {label}, so the share solved leads."]
    scored = [run for run in runs if run.score is not None]
    if not scored:
        return []
    first = scored[0]
    found = []
    if len(scored) > 1 and not differ(run.score for run in scored):
        same = f"Every scored run has {first.scale.label} {first.scale.format(first.score)}"
        leads = [first.by(key).scale.label for key in telling_figures(runs)]
        found.append(f"{same}, so this report leads with {leads[0]}." if leads else f"{same}.")
    by_length = [score for run in scored for score in run.by_length.values()]
    several_lengths = differ(length for run in scored for length in run.by_length)
    if several_lengths and not differ(by_length):
        found.append(
            f"At every test length, {first.scale.label} is {first.scale.format(by_length[0])}."
        )
    timed = [run.metrics[STEPS_TO_TARGET] for run in scored if STEPS_TO_TARGET in run.metrics]
    if 0 < timed.count(None) < len(timed):
        found.append(
            f"{timed.count(None)} of {len(timed)} runs never reached the target, so their "
            "settings have no mean of the steps and seconds to it."
        )
    return found

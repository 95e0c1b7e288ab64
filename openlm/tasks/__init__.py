"""The task interface, and one folder for each problem."""

from openlm.core.task import Examples, Observation, Record, Task, Verdicts

__all__ = ["Examples", "Observation", "Record", "Task", "Verdicts"]

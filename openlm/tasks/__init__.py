"""The task interface, and one folder for each problem."""

from openlm.tasks.base import Observation, Task, Verdicts

__all__ = ["Observation", "Task", "Verdicts"]

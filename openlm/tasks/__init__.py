"""One folder for each problem, and what a task of your own needs besides `openlm.Task`."""

from openlm.core.abilities import BeamHints, FastRollout, FileFormat, Picture, Proof, Teacher
from openlm.core.network import Edges
from openlm.core.observation import Episodes, Examples, Observation
from openlm.core.problem import Record
from openlm.core.verdicts import Verdicts

__all__ = [
    "BeamHints",
    "Edges",
    "Episodes",
    "Examples",
    "FastRollout",
    "FileFormat",
    "Observation",
    "Picture",
    "Proof",
    "Record",
    "Teacher",
    "Verdicts",
]

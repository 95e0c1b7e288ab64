"""One folder for each problem, and what a task of your own needs besides `openlm.Task`."""

from openlm.core.abilities import (
    BeamHints,
    Description,
    FastRollout,
    FileFormat,
    NumberedTries,
    Picture,
    Proof,
    Teacher,
)
from openlm.core.network import Edges
from openlm.core.observation import Episodes, Examples, Observation
from openlm.core.problem import Record
from openlm.core.sequences import Tokens
from openlm.core.verdicts import Verdicts
from openlm.networks.attention import Nodes, Position

__all__ = [
    "BeamHints",
    "Description",
    "Edges",
    "Episodes",
    "Examples",
    "FastRollout",
    "FileFormat",
    "Nodes",
    "NumberedTries",
    "Observation",
    "Picture",
    "Position",
    "Proof",
    "Record",
    "Teacher",
    "Tokens",
    "Verdicts",
]

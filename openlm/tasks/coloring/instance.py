"""A graph to colour."""

from dataclasses import dataclass

from openlm.files.graphs import EdgeList


@dataclass(frozen=True)
class Instance:
    graph: EdgeList
    colors: int  # that are allowed

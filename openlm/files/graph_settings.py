"""The settings that say how a graph is to be read, where its file does not."""

from dataclasses import dataclass
from typing import Annotated

from openlm.core.errors import InputError
from openlm.core.settings import Setting, check_values
from openlm.files import formats, rows

SEPARATORS = {name: separator for separator, name in rows.FORMAT_NAMES.items()}
# The values of `task.format`. `edges` is a table whose separator is told from its content.
FORMATS = {
    "col": formats.COL,
    "gr": formats.GR,
    "gset": formats.GSET,
    "metis": formats.METIS,
    "mtx": formats.MATRIX_MARKET,
    "gml": formats.GML,
    "graphml": formats.GRAPHML,
    **dict.fromkeys(["edges", *SEPARATORS], formats.EDGE_LIST),
}
ROLES = ("from", "to", "weight", "-")


@dataclass(frozen=True, kw_only=True)
class GraphSettings:
    """Every task on graphs has these fields. `openlm solve` has a flag for each."""

    format: Annotated[
        str | None, Setting("The format of graph files. null goes by each file.", choices=FORMATS)
    ] = None
    columns: Annotated[
        tuple[str, ...] | None,
        Setting(
            "What each column of an edge list holds, as [from,to,-,weight], where - skips one. Or "
            "the names in its heading of the two ends and of any weight."
        ),
    ] = None
    directed: Annotated[
        bool | None,
        Setting("Whether an edge leads one way only. null goes by what the graph declares."),
    ] = None
    weight_from: Annotated[
        str | None,
        Setting("The column or the edge attribute that holds the weights. With none, all are 1."),
    ] = None

    def settle_graph_settings(self) -> None:
        """Check them, and turn `columns` into a tuple of texts."""
        check_values(GraphSettings, vars(self), "task")
        if not isinstance(self.directed, bool | None):
            raise InputError(f"task.directed must be true, false or null, not {self.directed!r}")
        if self.weight_from is not None:
            object.__setattr__(self, "weight_from", str(self.weight_from))
        if self.columns is None:
            return
        given = (
            self.columns if isinstance(self.columns, list | tuple) else str(self.columns).split(",")
        )
        columns = tuple(str(column).strip() for column in given)
        object.__setattr__(self, "columns", columns)
        named = [column for column in columns if column != "-"]
        if self.columns_are_roles:
            is_valid = sorted(named) in (["from", "to"], ["from", "to", "weight"])
        else:
            is_valid = len(columns) == len(set(named)) in (2, 3)
        if not is_valid:
            raise InputError(
                "--columns (task.columns) gives each column's role, as from,to,-,weight, or else "
                f"the two or three names in the heading to use, not {','.join(columns)}"
            )

    @property
    def columns_are_roles(self) -> bool:
        return set(self.columns or ()) <= set(ROLES)

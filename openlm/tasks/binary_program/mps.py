"""Reading MPS and LP files, which HiGHS parses."""

import logging
import tempfile
from pathlib import Path

import numpy as np

from openlm.core.errors import InputError, import_extra
from openlm.files import formats
from openlm.files.sources import Source
from openlm.search import BinaryProgram

log = logging.getLogger(__name__)


def _suffix_of(source: Source) -> str | None:
    by_name = Path(source.plain_name.lower()).suffix
    if by_name in (".mps", ".lp"):
        return by_name
    return {formats.MPS: ".mps", formats.LP: ".lp"}.get(source.format or "")


def is_for_highs(source: Source) -> bool:
    return _suffix_of(source) is not None


def read_with_highs(source: Source) -> BinaryProgram:
    from scipy.sparse import csc_array  # it is slow to import

    highspy = import_extra("highspy", "highs", f"reading {source.name}")
    highs = highspy.Highs()
    complaints: list[str] = []
    highs.cbLogging += lambda event: complaints.append(event.message.strip())
    # By default it would drop small coefficients.
    for option, value in {"log_to_console": False, "small_matrix_value": 1e-12}.items():
        highs.setOptionValue(option, value)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"program{_suffix_of(source)}")  # it tells the format by the suffix
        with path.open("w", encoding="utf-8", errors="replace") as file:
            file.writelines(chunk for _, chunk in source.chunks())
            file.write("\n")
        status = highs.readModel(str(path))
    problems = "; ".join(
        " ".join(text.replace(str(path), source.name).split()[1:])
        for text in complaints
        if text.startswith(("ERROR", "WARNING"))
    )[:400]
    model = highs.getModel()
    lp = model.lp_
    if status == highspy.HighsStatus.kError or not lp.num_col_:
        raise InputError(f"HiGHS cannot read {source.name}: {problems or 'it finds no variables'}")
    if problems:
        log.warning("Reading %s, HiGHS says: %s", source.name, problems)
    if model.hessian_.dim_:
        raise InputError(
            f"{source.name} has products of variables in its cost, which must be linear"
        )

    names = list(lp.col_names_)
    if len(names) != lp.num_col_:  # HiGHS drops them all
        raise InputError(f"{source.name} lists a variable in two places: {problems}")
    least, most = np.array(lp.col_lower_), np.array(lp.col_upper_)
    is_whole = np.zeros(len(names), bool)
    is_whole[: len(lp.integrality_)] = [x == highspy.HighsVarType.kInteger for x in lp.integrality_]
    is_whole |= (least == most) & (least % 1 == 0)
    least, most = np.ceil(least), np.floor(most)
    for column in np.flatnonzero(~is_whole | (least < 0) | (most > 1))[:1]:
        kind = "a general integer" if is_whole[column] else "continuous"
        raise InputError(
            f"{source.name}: the variable {names[column]} is {kind}, and all must be 0 or 1. "
            "This is a program for a MIP solver, such as HiGHS"
        )
    # A variable that its bounds fix gets a row that says so.
    fixed = np.flatnonzero((least > 0) | (most < 1))
    given = lp.a_matrix_
    columns = np.repeat(np.arange(len(names)), np.diff(given.start_))
    rows = np.append(given.index_, lp.num_row_ + np.arange(len(fixed))).astype(np.int64)
    matrix = csc_array(
        (np.append(given.value_, np.ones(len(fixed))), (rows, np.append(columns, fixed))),
        (lp.num_row_ + len(fixed), len(names)),
    )
    try:
        return BinaryProgram(
            lp.col_cost_,
            matrix,
            np.append(lp.row_lower_, least[fixed]),
            np.append(lp.row_upper_, most[fixed]),
            constant=lp.offset_,
            maximize=lp.sense_ == highspy.ObjSense.kMaximize,
            names=names,
        )
    except InputError as error:
        raise InputError(f"{source.name}: {error}") from None

"""Nurse rostering as a mixed-integer program, from a data file to a picture of the roster.

    python examples/nurses.py Instance2.txt --time-limit 10 --picture roster.png

The files are the shift-scheduling instances of Tim Curtois and Rong Qu. There is a variable for
each nurse, day and shift. Contracts are rows and requests are costs. The row for a shift's cover
has two slacks, which pay for each nurse too few and for each too many.
"""

import argparse
import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from scipy.sparse import coo_array

import openlm
from openlm.search import MixedIntegerProgram


@dataclass
class Ward:
    days: int
    shifts: list[str]
    nurses: list[str]
    sections: dict[str, list[list[str]]]  # the file's rows of cells, by section


def read_ward(path: Path) -> Ward:
    sections = defaultdict(list)
    section = None
    for line in map(str.strip, path.read_text("utf-8-sig").splitlines()):
        if line.startswith("SECTION_"):
            section = line.removeprefix("SECTION_")
        elif line and not line.startswith("#"):
            sections[section].append([cell.strip() for cell in line.split(",")])
    for needed in ("HORIZON", "SHIFTS", "STAFF", "COVER"):
        if not sections[needed]:
            raise SystemExit(f"{path} has no SECTION_{needed}")
    shifts, nurses = ([row[0] for row in sections[name]] for name in ("SHIFTS", "STAFF"))
    return Ward(int(sections["HORIZON"][0][0]), shifts, nurses, sections)


class Rows:
    """Collects the rows of a program, one at a time."""

    def __init__(self):
        self.entries = []
        self.bounds = []

    def add(self, variables, coefficients=1, lower=-math.inf, upper=math.inf):
        coefficients = np.broadcast_to(coefficients, np.shape(variables))
        pairs = zip(np.ravel(variables), coefficients.ravel(), strict=True)
        self.entries += [
            (len(self.bounds), variable, coefficient) for variable, coefficient in pairs
        ]
        self.bounds.append((lower, upper))

    def program(self, costs, **more):
        rows, columns, coefficients = zip(*self.entries, strict=True)
        matrix = coo_array((coefficients, (rows, columns)), (len(self.bounds), len(costs)))
        return MixedIntegerProgram(costs, matrix, *np.transpose(self.bounds), **more)


def shift_variables(ward):
    """[nurses, days, shifts]: the number of the variable that says the nurse works then."""
    shape = len(ward.nurses), ward.days, len(ward.shifts)
    return np.arange(math.prod(shape)).reshape(shape)


def as_program(ward):
    works = shift_variables(ward)
    # More variables say whether a nurse works on each weekend.
    weekends = works.size + np.arange(len(works) * (ward.days // 7)).reshape(len(works), -1)
    rows = Rows()
    for own, own_weekends, contract in zip(works, weekends, ward.sections["STAFF"], strict=True):
        add_contract(rows, ward, own, own_weekends, contract)
    for nurse, *days in ward.sections["DAYS_OFF"]:
        for day in filter(None, days):
            rows.add(works[ward.nurses.index(nurse), int(day)], upper=0)

    choices = works.size + weekends.size
    costs = [0] * choices
    for day, shift, wanted, under, over in ward.sections["COVER"]:
        on_duty = works[:, int(day), ward.shifts.index(shift)]
        slacks = len(costs), len(costs) + 1
        costs += [int(under), int(over)]
        rows.add([*on_duty, *slacks], [1] * len(on_duty) + [1, -1], int(wanted), int(wanted))

    constant = 0
    for section, sign in (("SHIFT_ON_REQUESTS", -1), ("SHIFT_OFF_REQUESTS", 1)):
        for nurse, day, shift, weight in ward.sections[section]:
            variable = works[ward.nurses.index(nurse), int(day), ward.shifts.index(shift)]
            costs[variable] += sign * int(weight)
            if sign < 0:  # a wish to work costs its weight unless it is granted
                constant += int(weight)

    # From the subscripts of these names, the search learns to free some nurses, or some days.
    names = [f"works_{nurse}_{day}_{shift}" for nurse, day, shift in np.ndindex(works.shape)]
    names += [f"other_{number}" for number in range(works.size, len(costs))]
    most = np.where(np.arange(len(costs)) < choices, 1, math.inf)
    return rows.program(costs, integrality=1, bounds=(0, most), constant=constant, names=names)


def add_contract(rows, ward, works, weekends, contract):
    """The hard rows of one nurse, whose variables `works` are [days, shifts]."""
    most_minutes, least_minutes, longest_run, shortest_run, shortest_rest, most_weekends = map(
        int, contract[2:]
    )
    for day in works:
        rows.add(day, upper=1)
    for shift, (_, _, barred) in enumerate(ward.sections["SHIFTS"]):
        followers = [ward.shifts.index(name) for name in barred.split("|") if name]
        for day in range(ward.days - 1 if followers else 0):
            rows.add([works[day, shift], *works[day + 1, followers]], upper=1)
    for name, most in (limit.split("=") for limit in contract[1].split("|")):
        rows.add(works[:, ward.shifts.index(name)], upper=int(most))
    minutes = [int(length) for _, length, _ in ward.sections["SHIFTS"]]
    rows.add(works, minutes, least_minutes, most_minutes)

    for first in range(ward.days - longest_run):
        rows.add(works[first : first + longest_run + 1], upper=longest_run)
    # A run or a rest that is too short is a pattern of days, with the opposite on either side.
    for length in range(1, max(shortest_run, shortest_rest)):
        pattern = np.array([[1], *[[-1]] * length, [1]])
        for first in range(ward.days - length - 1):
            window = works[first : first + length + 2]
            if length < shortest_run:
                rows.add(window, pattern, lower=1 - length)
            if length < shortest_rest:
                rows.add(window, pattern, upper=1)

    for week, weekend in enumerate(weekends):
        for variable in works[7 * week + 5 : 7 * week + 7].ravel():
            rows.add([weekend, variable], [1, -1], lower=0)
    rows.add(weekends, upper=most_weekends)


def draw(ward, values, cost, path):
    works = np.array(values)[shift_variables(ward)]
    figure = Figure((2 + 0.32 * ward.days, 1.4 + 0.3 * len(ward.nurses)), layout="constrained")
    axes = figure.subplots()
    colours = np.ones((*works.shape[:2], 3))
    colours[:, np.arange(ward.days) % 7 >= 5] = 0.9  # weekends
    for nurse, day, shift in np.argwhere(works):
        colours[nurse, day] = colormaps["Set3"](shift % 12)[:3]
        axes.text(day, nurse, ward.shifts[shift], ha="center", va="center", parse_math=False)
    axes.imshow(colours, aspect="auto")
    axes.set_xticks(range(ward.days), ["MTWTFSS"[day % 7] for day in range(ward.days)])
    axes.set_yticks(range(len(ward.nurses)), ward.nurses, parse_math=False)
    axes.set(xlabel="day", ylabel="nurse", title=f"A roster that costs {cost:,}")
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description="Make a roster for a ward.")
    parser.add_argument("file", type=Path)
    parser.add_argument("--time-limit", type=float, default=10)
    parser.add_argument("--solver", default="policy", help="or weighting, highs")
    parser.add_argument("--picture", type=Path, default="roster.png")
    args = parser.parse_args()

    ward = read_ward(args.file)
    options = {"solver": args.solver, "time_limit": args.time_limit}
    (line,) = openlm.predict("mip", as_program(ward), **options)
    if line["values"] is None:
        raise SystemExit(f"No roster was found: {line['status']}")
    draw(ward, line["values"], line["cost"], args.picture)
    print(f"The roster in {args.picture} costs {line['cost']:,}, and is {line['status']}.")


if __name__ == "__main__":
    main()

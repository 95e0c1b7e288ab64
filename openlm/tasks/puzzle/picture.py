"""A solution as a strip of positions, each with the moves that led to it."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from openlm.tasks.puzzle.cube import Cube
from openlm.tasks.puzzle.permutations import Permutations
from openlm.tasks.puzzle.rules import Rules
from openlm.tasks.puzzle.tiles import Tiles
from openlm.tasks.puzzle.verifier import moved

_MOST_FRAMES, _COLUMNS = 12, 4
_CUBE_COLOURS = ("white", "#c8312b", "#1f9d55", "#f7d716", "#f28c1c", "#2456c4")
_NET = ((0, 1), (1, 2), (1, 1), (2, 1), (1, 0), (1, 3))  # where each face lies, as row and column
_ROW_LENGTH = 16  # of a user's puzzle


def draw_solution(rules: Rules, start: Sequence[int], moves: Sequence[int]) -> Figure:
    positions = [np.array([start], np.uint8)]
    for move in moves:
        positions.append(moved(rules, positions[-1], np.array([move]))[0])
    is_solved = tuple(positions[-1][0]) == rules.goal
    frames = min(_MOST_FRAMES, len(positions)) if is_solved else 1
    steps = np.linspace(0, len(moves), frames).round().astype(int).tolist()
    columns, rows = min(frames, _COLUMNS), math.ceil(frames / _COLUMNS)
    height = 2.4 if isinstance(rules, Tiles | Cube) else 1 + 0.2 * len(start) // _ROW_LENGTH
    figure = Figure(figsize=(2.6 * columns, height * rows + 0.4), layout="constrained")
    figure.suptitle(f"Solved in {len(moves)} moves" if is_solved else "Not solved")
    for frame, step in enumerate(steps):
        axes = figure.add_subplot(rows, columns, frame + 1)
        _draw_position(axes, rules, positions[step][0].tolist())
        since = " ".join(rules.move_names[move] for move in moves[steps[max(0, frame - 1)] : step])
        title = textwrap.fill(f"{step}: {since}" if step else "start", 30, max_lines=3)
        axes.set_title(title, fontsize=9, parse_math=False)
    return figure


def _draw_position(axes: Axes, rules: Rules, position: Sequence[int]) -> None:
    for place, value in enumerate(position):
        row, column, colour, label = _cell(rules, place, value)
        axes.add_patch(Rectangle((column, -row), 1, 1, facecolor=colour, edgecolor="#333333"))
        axes.text(
            column + 0.5, 0.5 - row, label, ha="center", va="center", fontsize=8, parse_math=False
        )
    axes.autoscale_view()
    axes.set_aspect("equal")
    axes.set_axis_off()


def _cell(rules: Rules, place: int, value: int) -> tuple[float, float, object, str]:
    """A place's row and column in the picture, its colour, and its text."""
    if isinstance(rules, Tiles):
        colour = "#a8d8b0" if rules.goal[place] == value else "#f0e2c0"
        return *divmod(place, rules.side), colour if value else "white", str(value or "")
    if isinstance(rules, Cube):
        face, within = divmod(place, rules.side**2)
        row, column = np.add(divmod(within, rules.side), np.array(_NET[face]) * (rules.side + 0.15))
        return row, column, _CUBE_COLOURS[value], ""
    assert isinstance(rules, Permutations)
    shade = colormaps["YlGnBu"](0.6 * value / len(rules.value_names))
    return *divmod(place, _ROW_LENGTH), shade, rules.value_names[value]

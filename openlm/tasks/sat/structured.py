"""Formulas with the shape of real ones: choices, and many short clauses that exclude pairs."""

import math

import numpy as np

from openlm.problems.sat.formulas import Formula
from openlm.tasks import graphs


def coloring_formula(rng: np.random.Generator, variables: int) -> Formula:
    """A random graph to colour, with a variable for each vertex and each of 3 to 16 colours.

    A hidden colouring makes it satisfiable: edges that it would violate are left out.
    """
    colors = min(round(3 * (16 / 3) ** rng.random()), max(2, math.isqrt(variables // 2)))
    vertices = max(2, variables // colors)
    degree = min(colors * math.log(colors) * rng.uniform(1.1, 1.7), (vertices - 1) / 2)
    family = rng.choice(["uniform", *graphs.FAMILIES])
    ends = graphs.random_graph(rng, family, vertices, degree).ends
    hidden = rng.integers(colors, size=vertices)
    names = np.arange(1, vertices * colors + 1, dtype=np.int32).reshape(vertices, colors)
    pairs = names[ends[hidden[ends[:, 0]] != hidden[ends[:, 1]]]].swapaxes(1, 2).reshape(-1, 2)
    if rng.random() < 0.7:  # at most one colour for each vertex
        within = names[:, np.transpose(np.triu_indices(colors, 1))]
        pairs = np.concatenate([pairs, within.reshape(-1, 2)])
    sizes = np.repeat(np.array([colors, 2], np.int32), [vertices, len(pairs)])
    return Formula(names.size, np.concatenate([names.ravel(), -pairs.ravel()]), sizes)

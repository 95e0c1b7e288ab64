"""A picture of one rollout against its constraints."""

from matplotlib.figure import Figure
from torch import Tensor

from openlm.tasks.openxor.instances import Instances
from openlm.tasks.openxor.transitions import trace

_SHOWN = 512  # more operators than this cannot be told apart


def draw_rollout(instances: Instances, ops: Tensor) -> Figure:
    length = int(instances.lengths[0])
    shown = min(length, _SHOWN)
    accumulators = [0, *trace(instances.bits[:1, :shown], ops[:1, :shown])[0].tolist()]
    visible = instances.positions[0] <= shown
    positions = instances.positions[0, visible]
    values = instances.values[0, visible]
    constraints = list(zip(positions.tolist(), values.tolist(), strict=True))

    figure = Figure(figsize=(9, 2.4), layout="constrained")
    axes = figure.subplots()
    axes.step(range(shown + 1), accumulators, where="post", linewidth=1, label="accumulator")
    for label, marker, colour in (("met", "o", "tab:green"), ("violated", "X", "tab:red")):
        points = [(p, v) for p, v in constraints if (accumulators[p] == v) == (label == "met")]
        if points:
            x, y = zip(*points, strict=True)
            axes.plot(x, y, marker, color=colour, markersize=8, label=f"constraint {label}")
    axes.set(xlabel=f"operators applied (of {length:,})", ylabel="accumulator")
    axes.set_yticks(range(0, 2**instances.word_bits, max(1, 2**instances.word_bits // 8)))
    axes.margins(0.01, 0.15)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure

"""Building routes one visit at a time. An operator is the node to go to next."""

from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn.functional import pad

from openlm.core.observation import Observation
from openlm.kernels.routes.decoder import CLOSED
from openlm.networks.attention import Nodes, Position
from openlm.routing.batch import Instances

FEATURES = 6  # of a state


@dataclass(frozen=True)
class State:
    """The fields that are not compared follow from the others, or hold the way that led here."""

    here: Tensor  # int64 [rows]
    home: Tensor  # int64 [rows]: the depot, or where a tour began
    room: Tensor  # int32 [rows]: what the vehicle can still take
    wanted: Tensor  # int32 [rows, nodes]: the load of each open node, and else CLOSED
    nodes_left: Tensor = field(compare=False)  # int64 [rows]
    load_left: Tensor = field(compare=False)  # int64 [rows]
    visits: Tensor = field(compare=False)  # int64 [rows, 2 x nodes]: so far, and then zeros
    length: Tensor = field(compare=False)  # int64 [rows]: of `visits`


def start(instances: Instances, is_tour: bool) -> State:
    """At the depot, which a tour has yet to visit."""
    is_open = instances.present if is_tour else instances.present & (instances.numbers > 0)
    # A demand above the capacity is served all the same, and the verifier then objects.
    loads = instances.loads.minimum(instances.capacity[:, None])
    zeros = torch.zeros_like(instances.counts)
    return State(
        here=zeros,
        home=zeros,
        room=instances.capacity,
        wanted=torch.where(is_open, loads, CLOSED),
        nodes_left=is_open.sum(1),
        load_left=instances.demands.sum(1),
        visits=zeros.new_zeros(len(zeros), 2 * instances.width),
        length=zeros,
    )


def visit(instances: Instances, state: State, node: Tensor) -> State:
    """Go to `node`, and through its tie if it has one. A finished row is given node 0."""
    entry = node[:, None]
    leaving = instances.partners.gather(1, entry)
    here = leaving[:, 0]
    load = state.wanted.gather(1, entry)[:, 0]
    is_served = load < CLOSED
    load = load * is_served
    is_tied = here != node
    last = state.length + is_tied
    ends = torch.cat([entry, leaving], 1)
    state.wanted.scatter_(1, ends, CLOSED)
    state.visits.scatter_(1, torch.stack([state.length, last], 1), ends)
    return State(
        here=here,
        home=state.home,
        room=torch.where(is_served, state.room - load, instances.capacity),
        wanted=state.wanted,
        nodes_left=state.nodes_left - is_served.long() - is_tied.long(),
        load_left=state.load_left - load,
        visits=state.visits,
        length=last + (state.nodes_left > 0),
    )


def observe_routes(instances: Instances, state: State) -> Observation:
    available = state.wanted <= state.room[:, None]
    available[:, 0] = (state.here > 0) | (state.nodes_left == 0)
    room, vehicles = state.room / instances.capacity, state.load_left / instances.capacity
    # The room that may go unused without the need for one more vehicle.
    slack = (state.room - state.load_left).remainder(instances.capacity) / instances.capacity
    features = [
        4 * room,
        (8 * room).clamp_(max=2),
        2 * state.nodes_left / instances.counts,
        vehicles.log1p(),
        2 * slack,
        (4 * (room - slack)).clamp_(-1, 1),
    ]
    position = Position(state.here, state.wanted < CLOSED)
    return Observation(torch.stack(features, 1), available, state=position)


def observe_tour(instances: Instances, state: State) -> Observation:
    is_open = state.wanted < CLOSED
    available = is_open.clone()
    available[:, 0] |= state.nodes_left == 0
    features = torch.stack([2 * state.nodes_left / instances.counts, state.nodes_left.log1p()], 1)
    position = Position(state.here, is_open, state.home)
    return Observation(pad(features, (0, FEATURES - 2)), available, state=position)


def from_the_depot(instances: Instances, state: State) -> Tensor:
    """A tour's visits, turned so that they begin after node 0."""
    places = instances.numbers
    depot = (state.visits[:, : instances.width] == 0).byte().argmax(1, keepdim=True)
    turned = state.visits.gather(1, (depot + 1 + places) % instances.counts[:, None])
    return turned * (places < instances.counts[:, None])


def describe(instances: Instances, views: int, is_tour: bool) -> Nodes:
    """View v mirrors x, mirrors y and swaps the two, as the bits of v say."""
    share = (instances.loads / instances.capacity[:, None]).clamp(max=1)
    is_depot = (instances.numbers == 0).expand_as(share)
    features = torch.stack([4 * share, (16 * share).clamp(max=2), 3.0 * is_depot], -1)
    if is_tour:
        features = features[..., :0]
    columns = instances.points, features, instances.present, instances.partners
    if views == 1:
        return Nodes(*columns)
    points, *others = (column.repeat_interleave(views, 0) for column in columns)
    view = torch.arange(len(points), device=points.device)[:, None] % views
    return Nodes(turned(points, view), *others)


def turned(points: Tensor, view: Tensor) -> Tensor:
    """[rows, nodes, 2], each row in its int64 `view` [rows, 1]."""
    x, y = points[..., 0] * (1 - 2 * (view & 1)), points[..., 1] * (1 - (view & 2))
    return torch.where(view[..., None] < 4, torch.stack([x, y], -1), torch.stack([y, x], -1))

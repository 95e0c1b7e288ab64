"""A network that encodes each instance once, and a task with numbered tries: orienteering.

Collect as much prize as possible, on a round trip from a depot whose length is limited.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

import openlm
from openlm.tasks import Description, NumberedTries, Observation, Verdicts


class Scout(openlm.Network):
    """A transformer reads the nodes once. Each step then points at one of them."""

    name = "scout"

    def __init__(self, features: int, outputs: int, width: int = 32, blocks: int = 2) -> None:
        super().__init__()
        block = nn.TransformerEncoderLayer(width, 4, 2 * width, dropout=0, batch_first=True)
        self.encoder = nn.Sequential(nn.Linear(4, width), nn.TransformerEncoder(block, blocks))
        self.query = nn.Linear(width + features, width)

    def encode(self, nodes: Tensor) -> Tensor:
        """[instances, nodes, width], which all the tries and steps of an instance share."""
        return self.encoder(nodes)

    def forward(self, features: Tensor, encoding: Tensor, state: Tensor) -> Tensor:
        """Logits [instances, states, nodes]. `state` is the node that each trip is at."""
        here = encoding.take_along_dim(state[..., None], 1)
        query = self.query(torch.cat([here, features], -1))
        return query @ encoding.mT / encoding.shape[-1] ** 0.5


@dataclass(frozen=True)
class TripVerdicts(Verdicts):
    prize: Tensor


class Prize(openlm.Mean):
    """As the headline, it counts each instance's best try."""

    label = "prize collected"
    bounds = (0, None)
    higher_is_better = True

    def measure(self, verdicts: TripVerdicts) -> Tensor:
        return verdicts.prize


@dataclass(frozen=True)
class Orienteering(openlm.Task, Description, NumberedTries):
    """Instances are [rows, nodes, 3]: each node's x, y and prize. Node 0 is the depot.

    The state is the trip so far, int64 [rows, nodes], with zeros in front: [0, 0, 0, 4, 2].
    Operator i goes on to node i. The trip returns to the depot when no other node fits.
    """

    max_length: float = 2.0
    tries: int = 8

    name = "orienteering"
    headline = "prize"
    network_shape = (1, 1)  # one feature of a state: the length that is left

    def generate(self, noise, length, density):
        nodes = noise.uniform(3 * (length + 1)).view(-1, length + 1, 3)
        nodes[:, 0, 2] = 0  # the depot has no prize
        return nodes

    def describe(self, instances):
        """Each node's place as seen from the depot, its distance from there, and its prize."""
        place = instances[..., :2] - instances[:, :1, :2]
        return torch.cat([place, place.norm(dim=-1, keepdim=True), instances[..., 2:]], -1)

    def start(self, instances, noise):
        return instances.new_zeros(instances.shape[:2], dtype=torch.int64)

    def start_try(self, instances, noise, numbers, tries):
        """Try i goes to node i first. For try 0, or if that is too far, the policy chooses."""
        return self.apply(instances, self.start(instances, noise), numbers % instances.shape[1])

    def attempts(self):
        return self.tries

    def observe(self, instances, state):
        left = self.max_length - path_length(instances, state)
        available = self.fits(instances, state)
        available[:, 0] = ~available.any(1)  # even a finished row needs an operator
        return Observation(left[:, None], available, state=state[:, -1])

    def apply(self, instances, state, operator):
        fits = self.fits(instances, state).gather(1, operator[:, None])
        return torch.where(fits, torch.cat([state[:, 1:], operator[:, None]], 1), state)

    def running(self, instances, state):
        return self.fits(instances, state).any(1)

    def fits(self, instances, state):
        """bool [rows, nodes]: the new nodes from which the depot can still be reached."""
        points = instances[..., :2]
        here = points.take_along_dim(state[:, -1:, None], 1)
        via_node = (points - here).norm(dim=-1) + (points - points[:, :1]).norm(dim=-1)
        left = self.max_length - path_length(instances, state)
        return (via_node <= left[:, None]).scatter(1, state, False)

    def step_limit(self, instances):
        return instances.shape[1] - 1

    def answers(self, instances, state):
        return nn.functional.pad(state, (0, 1))  # and back to the depot

    def verify(self, instances, answers):
        closed = (answers[:, 0] == 0) & (answers[:, -1] == 0)
        short = path_length(instances, answers) <= self.max_length + 1e-5
        prizes = instances[..., 2]
        visited = torch.zeros_like(prizes).scatter(1, answers, 1)
        return TripVerdicts(closed & short, (prizes * visited).sum(1))

    def reward(self, instances, state):
        return self.verify(instances, self.answers(instances, state)).prize

    def predictions(self, instances, answers, verdicts):
        """Each instance's best trip, without the padding."""
        prizes = verdicts.prize.masked_fill(~verdicts.solved, -1).view(-1, self.tries)
        for number, best in enumerate(prizes.argmax(1).tolist()):
            row = number * self.tries + best
            yield {
                "trip": [node for node in answers[row].tolist() if node],
                "prize": verdicts.prize[row].item(),
                "status": "solved" if verdicts.solved[row] else "wrong",
            }

    def metrics(self):
        return {"prize": Prize()}


def path_length(instances: Tensor, path: Tensor) -> Tensor:
    return instances[..., :2].take_along_dim(path[..., None], 1).diff(dim=1).norm(dim=-1).sum(1)

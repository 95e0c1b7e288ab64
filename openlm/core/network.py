"""What a network must be for OpenLM to train, save and run it."""

import ctypes
import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from openlm.core.errors import InputError
from openlm.core.keys import digest
from openlm.core.registry import Registry

Policy = Callable[..., Any]  # a network, or a function from features to logits
Memory = Tensor | tuple[Tensor, ...] | None  # what a network carries to its next step, rows first


@dataclass(frozen=True)
class Edges:
    """A graph's edges, from the rows `tails` to the rows `heads`, with any `features`."""

    tails: Tensor  # int64 [edges]
    heads: Tensor  # int64 [edges]
    features: Tensor | None = None  # float32 [edges, any]


class Output(NamedTuple):
    """What a network returns when it has more to give than logits.

    `memory` is handed back to it at the next step, and `value` is its estimate of the reward to
    come.
    """

    logits: Tensor
    memory: Memory = None
    value: Tensor | None = None  # [rows]: the reward to come, for `objective=ppo`


class Network(nn.Module):
    """Built as `Kind(features, outputs, **settings)`, where the settings are plain values.

    `forward(features)` maps float32 [..., features] to logits [..., outputs], or to an `Output`.
    If it has an argument `edges`, it gets the observation's. If it has an argument `memory`, it
    gets what it returned a step earlier, and None at the first step.

    For a task with a `Description`, define `encode(description)`, and give `forward` an argument
    `encoding` for its result. `forward` then gets [descriptions, states, ...] in place of rows, and
    also the observation's `available` and `state` if it has arguments of those names.
    """

    name: ClassVar[str]  # what a ckpt calls the network
    settings: dict[str, object]  # the arguments after the first two, defaults included

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        NETWORKS.add(cls)

    def __new__(cls, *args: object, **kwargs: object) -> "Network":
        network = super().__new__(cls)
        signature = inspect.signature(cls.__init__)
        given = signature.bind_partial(network, *args, **kwargs)
        given.apply_defaults()
        settings: dict[str, object] = {}
        for key in list(signature.parameters)[3:]:
            if signature.parameters[key].kind is inspect.Parameter.VAR_KEYWORD:
                settings |= given.arguments[key]
            elif key in given.arguments:
                settings[key] = given.arguments[key]
        vars(network)["settings"] = settings
        return network


NetworkT = TypeVar("NetworkT", bound=Network)

NETWORKS: Registry[Network] = Registry("network", "openlm.networks")


def build_network(
    kind: type[NetworkT], shape: tuple[int, int], settings: Mapping[str, object], seed: int = 0
) -> NetworkT:
    """A network whose weights follow from `seed` alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(digest(seed, "weights"))
        network = kind(*shape, **settings).float()
    check_storable(network)
    return network


def check_storable(network: Network) -> None:
    kind = type(network)
    if "name" not in vars(kind):
        raise InputError(f"{kind.__name__} needs a name of its own for its ckpt, as name = 'mine'")
    try:
        json.dumps(network.settings)
    except TypeError as error:
        raise InputError(f"{kind.__name__}'s settings must be plain values: {error}") from None


def takes(policy: object, argument: str) -> bool:
    """Whether the network's `forward` has this argument, such as "edges" or "memory"."""
    kind = policy if isinstance(policy, type) else type(policy)
    return issubclass(kind, nn.Module) and argument in _arguments(kind.forward)


@cache
def _arguments(forward: Callable[..., object]) -> frozenset[str]:
    return frozenset(inspect.signature(forward).parameters)


def run(
    policy: Policy, features: Tensor, edges: Edges | None = None, memory: Memory = None
) -> Output:
    extra = {"edges": edges, "memory": memory}
    result = policy(features, **{key: extra[key] for key in extra if takes(policy, key)})
    return result if isinstance(result, Output) else Output(result)


@contextmanager
def as_sampled(policy: Policy) -> Iterator[None]:
    """The network in evaluation mode, for a rollout and for the scoring of its choices alike.

    With dropout or the statistics of a batch, the two would be different policies, and the gradient
    that of neither. A recurrent layer only loses its dropout, as cuDNN wants it in training mode.
    """
    layers = [x for x in policy.modules() if x.training] if isinstance(policy, nn.Module) else []
    recurrent = {x: x.dropout for x in layers if isinstance(x, nn.RNNBase)}
    for layer in layers:
        vars(layer).update({"dropout": 0.0} if layer in recurrent else {"training": False})
    try:
        yield
    finally:
        for layer in layers:
            vars(layer)["training"] = True
        for layer, dropout in recurrent.items():
            layer.dropout = dropout


@contextmanager
def scoring_samples(policy: Policy) -> Iterator[None]:
    """As `as_sampled`, around nothing but the network, which is refused if it is random even so."""
    before = _generator_state()
    with as_sampled(policy):
        yield
    if _generator_state() != before:
        raise InputError(
            "the network draws random numbers in evaluation mode, so a policy gradient would be "
            "wrong: let its noise depend on self.training"
        )


def _generator_state() -> bytes:
    """Without any operation on a tensor, which would keep a step from being replayed."""
    state = torch.get_rng_state().untyped_storage()
    return ctypes.string_at(state.data_ptr(), state.nbytes())

"""Evolution of table policies: the population as one tensor, CMA-ES, and the bundled recipes."""

import pytest
import torch
from gated import Gated

import openlm as api
from openlm.core.batch import Context
from openlm.core.network import build_network
from openlm.cuda import paths
from openlm.kernels.named_features import FeatureSet
from openlm.networks.mlp import MLP
from openlm.networks.terms import Terms
from openlm.rollout.episodes import score_population
from openlm.rollout.population import Population
from openlm.search import policy_table
from openlm.search.nogood_wave import Wave
from tests.search.helpers import Cooling, batch_of, random_problem
from tests.search.test_tables import SHORT

FEW = ("breaks", "makes", "age")
RECIPES = ["sat_table", "coloring_table", "maxcut_table"]
TINY = [f"{key}={value}" for key, value in SHORT.items() if key != "data.test_length"]
TINY += ["data.length=60", "data.test_length=60", "logger=csv"]


class Branching(Gated):
    name = "branching"

    def forward(self, features):
        logits = super().forward(features)
        return logits if logits.isfinite().all() else logits.nan_to_num()


def population_of(kind, members):
    network = build_network(kind, (len(FEW) + 1, 1), {})
    count = sum(weight.numel() for weight in network.parameters())
    weights = torch.randn(members, count, generator=torch.Generator().manual_seed(0))
    return Population.like(network, weights / 4)


@pytest.mark.parametrize("kind", [Terms, MLP, Gated, Branching])
def test_a_population_fills_the_tables_that_its_members_would(kind, caplog):
    caplog.set_level("INFO")
    population = population_of(kind, 3)
    with paths.using("off"):
        together, apart = (
            policy_table.fill(FeatureSet.named(FEW), policies, torch.device("cpu")).log()
            for policies in (population, list(population))
        )
    torch.testing.assert_close(together, apart, rtol=0, atol=1e-4)
    assert not torch.allclose(together[0], together[1])
    assert ("one by one" in caplog.text) == (kind is Branching)


@pytest.mark.cuda
def test_a_large_population_searches_in_one_launch_and_is_never_taken_apart(monkeypatch):
    task = Cooling(features=FEW, train_flips=3)
    population = population_of(Terms, 40)
    on_cpu = score_population(
        Context(task, None, True), population, batch_of(task, [random_problem(0, 20, 2, 90, 3)])
    )
    launches, launch = [], Wave.advance
    monkeypatch.setattr(Wave, "advance", lambda *x: launches.append(len(x[1])) or launch(*x))
    monkeypatch.setattr("openlm.search.gpu.SEARCHES_PER_THREAD", 0)
    indexed, original = [], Population.__getitem__
    monkeypatch.setattr(Population, "__getitem__", lambda *x: indexed.append(x[1]) or original(*x))
    population = Population.like(population.template.to("cuda"), population.weights.to("cuda"))
    batch = batch_of(task, [random_problem(0, 20, 2, 90, 3)], torch.device("cuda"))
    with paths.using("auto"):
        on_gpu = score_population(Context(task, None, True), population, batch)
    assert (launches.count(40), indexed) == (1, [0])
    assert (on_gpu.cpu() == on_cpu).float().mean() > 0.9


def test_blended_weights_lie_between_their_sets():
    network = Terms(4, 1, initial={"linear_0": [4, 8, 12, 28]}, blend=[2, 4])
    situations = torch.tensor([[0, 0], [2, 0], [0, 4], [2, 4], [1, 2]])
    moves = torch.nn.functional.pad(situations, (1, 1)).float()
    moves[:, 0] = 1
    assert network(moves).flatten().tolist() == [1, 2, 3, 7, 3.25]


@pytest.mark.parametrize("recipe", ["sat_table", "maxcut_table"])
def test_a_recipe_gives_the_same_weights_if_it_is_resumed_on_other_threads(recipe, openlm):
    def train(folder, steps, threads, *more):
        before = torch.get_num_threads()
        torch.set_num_threads(threads)
        try:
            words = f"experiment={recipe}", "optimizer.schedule=constant", f"hydra.run.dir={folder}"
            openlm("train", *words, *TINY, f"trainer.max_steps={steps}", *more).ok()
        finally:
            torch.set_num_threads(before)
        return api.load_policy(f"{folder}/checkpoints/last.ckpt").network.weights

    whole = train("whole", 4, 1)
    half = train("parts", 2, 3)
    assert not torch.equal(whole, half)
    assert torch.equal(whole, train("parts", 4, 3, "ckpt_path=auto"))


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_bundled_policy_has_its_recipes_features_and_network(recipe, openlm):
    openlm("train", f"experiment={recipe}", *TINY, "trainer.max_steps=0", "hydra.run.dir=a").ok()
    fresh = api.load_policy("a/checkpoints/last.ckpt")
    bundled = api.load_policy(api.runs.finding.BUNDLED / f"{recipe.removesuffix('_table')}.ckpt")
    assert fresh.task.features == bundled.task.features
    assert fresh.network.settings == bundled.network.settings


def test_fine_tuning_takes_the_features_of_its_start(openlm):
    words = "task=maxcut", "init_from=bundled", "trainer.max_steps=1", "data.curriculum=null"
    openlm("train", *words, *TINY, "hydra.run.dir=a").ok()
    features = api.load_policy("a/checkpoints/last.ckpt").task.features
    assert features == api.load_policy(task="maxcut").task.features


def test_cmaes_learns_to_break_little_and_ignores_the_optimiser():
    settings = SHORT | {"task.features": list(FEW), "task.train_flips": 2000}
    options = {"network": "terms", "objective": "cmaes", "length": 400, "density": 3.5}
    policy, decayed = (
        api.train("sat", steps=12, batch_size=1, settings=settings | more, **options)
        for more in ({}, {"optimizer.weight_decay": 10.0})
    )
    harmless, harmful = policy.network(torch.tensor([[0.0, 0, 3, 0], [3, 0, 3, 0]]))
    assert harmless > harmful + 2
    assert torch.equal(policy.network.weights, decayed.network.weights)


def test_cmaes_refuses_a_large_network():
    with pytest.raises(api.InputError, match="at most 1,000 weights"):
        api.train("sat", network="mlp_128", objective="cmaes", steps=1, length=10, settings=SHORT)

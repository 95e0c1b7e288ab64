"""The choice among operators, and learning it."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch

import openlm as api
from openlm.experiment.tune_choosing import fitted, in_hindsight
from openlm.networks.choosing import Choosing
from openlm.problems.mixed import solving
from openlm.problems.mixed.choosing import OPERATORS, PARTS, SEARCH, WHOLE, Chooser, Example
from openlm.problems.mixed.families import FAMILIES
from openlm.problems.mixed.neighbourhoods import Kind
from openlm.problems.mixed.situation import Situation
from openlm.runs import finding

KINDS = [Kind("random", False), Kind("rows", False), Kind("rows", True)]
SITUATION = Situation([0.0] * 6, 1e5, 1000, 100, 0.5, True, True, False, 1.0, 0.0)


def play(chooser, pays, turns, seed=0, situation=SITUATION):
    """Each choice takes one slice, and HiGHS finishes parts of up to three tenths."""
    rng, choices = np.random.default_rng(seed), []
    for _ in range(turns):
        choice, example = chooser.choose(OPERATORS, KINDS, situation, rng)
        chooser.note(choice, example, float(pays(choice)), 1.0, choice.share <= 0.3)
        choices.append(choice)
    return choices


def test_the_time_goes_to_what_gains_and_highs_keeps_its_least():
    choices = play(Chooser(), lambda choice: choice.operator == SEARCH, 200)
    times = Counter(choice.operator for choice in choices)
    assert times[SEARCH] > 170
    assert 11 <= times[WHOLE] <= 15


def test_a_cover_is_left_to_the_search_until_near_the_end():
    def times(progress):
        situation = SITUATION._replace(suits_search=True, progress=progress)
        choices = play(Chooser(), lambda choice: choice.operator == PARTS, 100, situation=situation)
        return Counter(choice.operator for choice in choices)

    assert times(0.5)[SEARCH] > 90 > 10 > times(0.95)[SEARCH]


@pytest.mark.parametrize(("clause", "suits"), [("-1", False), ("-1 -3", True)])
def test_only_soft_clauses_of_several_literals_suit_the_search(
    tmp_path, monkeypatch, clause, suits
):
    seen, choose = set(), Chooser.choose

    def watched(chooser, operators, kinds, situation, *rest):
        seen.add(situation.suits_search)
        return choose(chooser, operators, kinds, situation, *rest)

    monkeypatch.setattr(Chooser, "choose", watched)
    (path := tmp_path / "f.wcnf").write_text(f"h 1 -2 3 0\nh -1 2 0\n2 1 0\n3 {clause} 0\n4 3 0\n")
    api.predict("maxsat", path, time_limit=5)
    assert seen == {suits}


def test_highs_keeps_its_share_while_another_core_chooses():
    chooser, rng, running, times = Chooser(), np.random.default_rng(0), [], Counter()
    situation = SITUATION._replace(has_search=False)
    for _ in range(200):
        busy = {choice.operator for choice, _ in running} & {WHOLE}
        running.append(chooser.choose([WHOLE, PARTS], KINDS, situation, rng, busy))
        if len(running) == 2:
            choice, example = running.pop(0)
            chooser.note(choice, example, float(choice.operator == PARTS), 1.0, True)
            times[choice.operator] += 1
    assert 85 <= times[WHOLE] <= 95


def test_in_hindsight_a_leap_counts_for_more_than_a_step():
    run = [Example(np.zeros(1), 0, 1, 1, gain) for gain in (np.inf, 1, 100, 1)]
    first, step, leap, _ = rewards = [x.reward for x in in_hindsight(run)]
    assert (first, sum(rewards)) == (1, pytest.approx(4))
    assert leap > 3 * step


def test_parts_settle_at_the_size_that_highs_can_just_finish():
    choices = play(Chooser(greed=0), lambda choice: False, 900)
    assert Counter(choice.operator for choice in choices) == dict.fromkeys(OPERATORS, 300)
    choices = play(Chooser(), lambda choice: False, 900)
    shares = [choice.share for choice in choices[300:] if choice.operator == PARTS]
    assert 0.2 < np.median(shares) < 0.45


def test_a_fitted_network_knows_at_once_what_the_bandit_must_find_out():
    def pays(choice):
        return choice.kind == KINDS[2]

    first = Choosing(5, 15).chooser
    examples = []
    for seed in range(30):
        play(Chooser(first.numpy(), 1.0, examples), pays, 20, seed)

    def early_gains(network):
        return sum(sum(map(pays, play(Chooser(network), pays, 4, seed))) for seed in range(20))

    assert early_gains(None) == early_gains(first.numpy())
    assert early_gains(fitted(first, examples).numpy()) > 2 * early_gains(None)


@pytest.mark.parametrize("settings", [{}, {"rollout": "auto"}], ids=["table", "network"])
def test_either_runner_uses_the_ckpts_chooser(monkeypatch, settings):
    seen, solve = [], solving.solve
    monkeypatch.setattr(solving, "solve", lambda *given: seen.append(given[-1]) or solve(*given))
    program = FAMILIES["flows"](np.random.default_rng(0), 8)
    api.predict("mip", program, time_limit=0, settings=settings)
    bundled = api.load_policy(finding.locate("bundled", "mip")).network.chooser
    assert bundled[-1].any()
    assert torch.equal(torch.from_numpy(seen[0].network), bundled)


def test_tuning_fits_the_table_and_the_chooser_and_compares(openlm):
    Path("mine").mkdir()
    for number in range(4):
        Path(f"mine/{number}.lp").write_text(
            f"Minimize\n 3 a + {number + 4} b + 2 c + 9 under\nSubject To\n"
            " a + b + c + under >= 2\n a + c <= 1\nBinary\n a b c\nEnd\n"
        )
    result = openlm("tune", "mine", "-o", "mine.ckpt", "--time-limit=2").ok()
    assert "The local search's new table was" in result.out
    assert "Of 2 held-out instances" in result.out
    assert openlm("solve", "mine/0.lp", "--ckpt=mine.ckpt").ok().lines[0]["cost"] == 6

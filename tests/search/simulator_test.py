"""The NumPy search against the compiled one, and against exact values."""

import numpy as np
import pytest
import tensorflow as tf

from muzero_tf import search
from muzero_tf.search.simulator import rules
from muzero_tf.search.simulator.records import Evaluated, Outcomes
from muzero_tf.search.simulator.simulation import Roots, Search
from tests.search.reference_cases import table_model

STATES, ACTIONS = 24, 3


class Tables:
    """A true model. `next_state`, `reward` and `discount` have a last axis of equal chances."""

    only_wins_pay = False

    def __init__(self, **tables):
        self.tables, self.calls = tables, 0

    def step(self, states, actions, seeds, draws):
        states, count = list(states), self.tables["reward"].shape[2]
        luck = [
            np.random.default_rng(pair).integers(count) for pair in zip(seeds, draws, strict=True)
        ]
        after, reward, discount = (
            self.tables[name][states, actions, luck]
            for name in ("next_state", "reward", "discount")
        )
        never, certain = np.zeros(len(after), bool), np.full(len(after), count == 1)
        return Outcomes(after, reward, discount, discount == 0, never, certain, after, after)

    def evaluate(self, parts):
        self.calls += 1
        states = np.concatenate([seen[rows] for seen, rows in parts])
        logits = self.tables["prior_logits"][states].astype(np.float32)
        actions = np.broadcast_to(np.arange(logits.shape[1]), logits.shape)
        return Evaluated(logits, self.tables["value"][states], actions)

    def roots(self, states):
        seeds = np.arange(len(states), dtype=np.uint64)
        return Roots(states, states, seeds, self.evaluate([(states, slice(None))]))


def random_tables(outcomes=1, discounts=(0.9, -0.9)):
    rng, shape = np.random.default_rng(0), (STATES, ACTIONS, outcomes)
    return Tables(
        next_state=rng.integers(STATES, size=shape),
        reward=rng.normal(size=shape),
        discount=rng.choice(discounts, size=shape),
        value=rng.normal(size=STATES),
        prior_logits=rng.normal(size=(STATES, ACTIONS)),
    )


def greedy(rule=rules.Puct, **options):
    return rule(np.random.default_rng(0), **options)


@pytest.mark.parametrize(
    ("rule", "compiled", "options"),
    [
        (rules.Puct, search.puct, dict(dirichlet_fraction=0.0, temperature=0.0)),
        (
            rules.Puct,
            search.puct,
            dict(dirichlet_fraction=0.0, temperature=0.0, q_normalization=(-4.0, 4.0)),
        ),
        (rules.Gumbel, search.gumbel, dict(gumbel_scale=0.0)),
    ],
)
def test_it_matches_the_compiled_search_with_one_network_call_a_simulation(rule, compiled, options):
    model, states = random_tables(), np.arange(8)
    flat = {name: x[..., 0] if x.ndim == 3 else x for name, x in model.tables.items()}
    expected = tf.function(
        lambda x: compiled(*table_model(flat, x), num_simulations=40, seed=[0, 0], **options),
        autograph=False,
    )(tf.range(8))
    result = Search(model, 8).run(model.roots(states), greedy(rule, **options), 40)
    np.testing.assert_array_equal(result.visit_counts, expected.visit_counts)
    np.testing.assert_allclose(result.action_weights, expected.action_weights, atol=1e-3)
    visited = result.visit_counts > 0
    np.testing.assert_allclose(result.q_values[visited], expected.q_values[visited], atol=1e-4)
    assert model.calls == 1 + 40


def test_the_subtree_of_the_move_played_is_kept_and_no_other():
    model, states = random_tables(), np.arange(4)
    trees = Search(model, 8)
    first = trees.run(model.roots(states), greedy(), 30)
    trees.play(np.array([*first.action[:3], -1]))
    after = model.tables["next_state"][states, first.action, 0]
    after[2] = (after[2] + 1) % STATES  # The real step went elsewhere.
    second = trees.run(model.roots(after), greedy(), 30)
    kept = first.visit_counts.max(1) - 1
    assert kept.min() > 0
    assert second.visit_counts.sum(1).tolist() == [30 + kept[0], 30 + kept[1], 30, 30]
    assert trees.forest.size == 1 + 4 + second.visit_counts.sum()


def layered(outcomes):
    """Every line ends after two moves, from states 0 to 3. Also gives those states' exact Q."""
    model = random_tables(outcomes)
    tables = model.tables
    tables["next_state"] = 4 + tables["next_state"] % 20
    tables["discount"] = np.broadcast_to(tables["discount"][..., :1], tables["reward"].shape).copy()
    tables["discount"][4:] = 0
    tables["prior_logits"][:] = 0
    values = tables["reward"].mean(2).max(1)
    return model, (tables["reward"] + tables["discount"] * values[tables["next_state"]]).mean(2)[:4]


@pytest.mark.parametrize("rule", [rules.Puct, rules.Gumbel])
def test_a_small_certain_tree_is_solved_and_the_search_stops(rule):
    model, exact = layered(outcomes=1)
    options = dict(q_normalization=(-40.0, 40.0)) if rule is rules.Puct else dict(value_scale=1e-3)
    result = Search(model, 8).run(model.roots(np.arange(4)), greedy(rule, **options), 500)
    np.testing.assert_allclose(result.q_values, exact)
    np.testing.assert_array_equal(result.action, exact.argmax(1))
    assert result.visit_counts.sum(1).max() < 50


def test_under_chance_it_approaches_expectimax():
    model, exact = layered(outcomes=3)
    rule = greedy(q_normalization=(-2.0, 2.0))
    result = Search(model, 8).run(model.roots(np.arange(4)), rule, 1500)
    assert exact[range(4), result.action] == pytest.approx(exact.max(1), abs=0.1)
    assert result.q_values[range(4), result.action] == pytest.approx(exact.max(1), abs=0.2)


def test_an_edge_keeps_few_outcomes_and_still_averages_every_reward():
    model = random_tables(outcomes=50, discounts=[1e-6])
    trees = Search(model, 4, max_depth=1)
    result = trees.run(model.roots(np.arange(2)), greedy(), 1000)
    assert trees.forest.size <= 1 + 2 * (1 + ACTIONS * 4)
    means = model.tables["reward"].mean(2)[range(2), result.action]
    assert result.q_values[range(2), result.action] == pytest.approx(means, abs=0.15)


def test_waves_share_calls_and_keep_the_counts_and_the_means():
    model, states = random_tables(), np.arange(6)
    single = Search(model, 8).run(model.roots(states), greedy(), 300)
    model.calls, trees = 0, Search(model, 8)
    result = trees.run(model.roots(states), greedy(), 300, in_waves=True)
    assert model.calls < 100 and result.visit_counts.sum(1).tolist() == [300] * 6
    assert np.mean(result.action == single.action) > 0.8
    forest, nodes = trees.forest, np.arange(7, trees.forest.size)
    assert len(nodes) == 6 * 300
    edges, visits = (forest.parent[nodes], forest.via[nodes]), forest.visits[nodes]
    np.testing.assert_array_equal(forest.visits[edges], 1 + visits.sum(1))
    mean = (forest.value[nodes] + (visits * forest.q[nodes]).sum(1)) / forest.visits[edges]
    wanted = forest.reward[nodes] + forest.discount[nodes] * mean
    np.testing.assert_allclose(forest.q[edges], wanted, atol=1e-6)
    alone = Search(model, 8).run(model.roots(states[4:5]), greedy(), 300, in_waves=True)
    np.testing.assert_array_equal(alone.visit_counts[0], result.visit_counts[4])


def test_a_tree_with_chance_is_searched_one_simulation_at_a_time():
    model, states = random_tables(outcomes=2), np.arange(3)
    first, second = (Search(model, 8).run(model.roots(states), greedy(), 60, x) for x in (0, 1))
    np.testing.assert_array_equal(first.q_values, second.q_values)

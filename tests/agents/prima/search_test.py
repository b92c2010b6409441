"""The tree, the prioritised replay and the tasks' probabilities."""

import dataclasses

import numpy as np
import pytest

from muzero_tf import UserError
from muzero_tf.agents.prima import tasks, tree
from muzero_tf.agents.prima.config import PrimaConfig
from muzero_tf.agents.prima.grading import grade
from muzero_tf.agents.prima.networks import PrimaNetworks
from muzero_tf.agents.prima.reasoner import initial_predicates
from muzero_tf.agents.prima.replay import Experience, TaskReplay

CONFIG = PrimaConfig(channels=8, num_simulations=26)


def families(count):
    return tasks.draw(tasks.BY_NAME["has_father"], np.random.default_rng(0), count, 12)


def level(branch, value):
    unused = dict.fromkeys(("state", "logits", "chosen", "departures", "doubt"))
    return tree.Level(**unused, rewards=np.zeros(len(value)), value=value, branch=branch)


def test_a_branch_is_worth_its_best_node_at_the_deepest_level_that_it_reached():
    children = level(np.arange(11), 50.0 + np.arange(11) * (-1) ** np.arange(11))
    deeper = level(np.array([0, 3, 3]), np.array([80.0, 10.0, 75.0]))
    assert tree._q_values([children, deeper])[:5].tolist() == [
        80,
        79,
        80,
        75,
        80,
    ]  # No gain goes unchecked.


@pytest.mark.parametrize(("doubt", "branches"), [(0, {0, 1}), (40, set(range(11)))])
def test_simulations_spread_over_the_branches_where_the_value_network_is_unsure(doubt, branches):
    search = tree.Tree(None, dataclasses.replace(CONFIG, num_simulations=50))
    children = level(np.arange(11), np.array([60.0] * 2 + [40.0] * 9))
    children = children._replace(logits=np.ones((11, 10)), doubt=np.full(11, doubt))
    assert set(search._select(children, np.zeros(10), probe=1) // 11) == branches


@pytest.mark.usefixtures("without_xla")
def test_a_simulation_is_one_node_and_an_episode_s_return_is_that_of_its_plan():
    networks, instances = PrimaNetworks(8, np.random.default_rng(0)), families(1)
    search = tree.Tree(networks, CONFIG)
    question = instances.task, tasks.labels(instances)
    levels = search._search(0, search._root(instances), question, np.zeros((4, 10)), probe=7)
    assert [len(x.branch) for x in levels] == [11, 5, 5, 5] and {0, 7} <= set(levels[-1].branch)

    played = search.play(instances, np.random.default_rng(0))
    state = initial_predicates(instances, 8)
    for step, layer in enumerate(networks.reasoner.steps):
        state = layer(state, played.plan[:, step])
    pay = grade(networks.reasoner.answers(state), question[1], instances.task).reward("balanced")
    assert played.returns[0, 0] == pytest.approx(float(pay[0]) - played.plan.sum(), abs=1e-3)


def test_rows_are_drawn_by_priority_and_the_weights_undo_that():
    replay = TaskReplay(12, dataclasses.replace(CONFIG, priority_alpha=1.0))
    replay.add(Experience(families(2), None))
    rng = np.random.default_rng(0)
    sample = replay.sample(64, rng)
    replay.update_priorities(sample, np.where(sample.slots, 3.0, 1.0), np.zeros(64))
    sample = replay.sample(4000, rng)
    assert sample.slots.mean() == pytest.approx(0.75, abs=0.02)
    np.testing.assert_allclose(sample.weights, np.where(sample.slots, 2 / 3, 2), rtol=1e-6)


def test_a_task_that_is_not_named_keeps_its_probability():
    chosen = tasks.tasks_named("has_father,uncle")
    assert tasks.probabilities(" uncle = 0.7", chosen).tolist() == [chosen[0].probability, 0.7]


@pytest.mark.parametrize("text", ["aunt=1", "uncle", "uncle=0", "uncle=nan", "uncle=1,uncle=2"])
def test_a_wrong_probability_is_refused(text):
    with pytest.raises(UserError, match="--task_probabilities"):
        PrimaConfig(task_probabilities=text)

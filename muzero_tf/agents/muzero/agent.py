"""Puts an agent together: the paper's parts, and the later ones that the flags ask for."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from muzero_tf import ops
from muzero_tf.agents.muzero import loss, mcts, targets
from muzero_tf.agents.muzero.config import Sizes
from muzero_tf.agents.muzero.learner import MuZeroLearner
from muzero_tf.agents.muzero.loss import Loss, Term
from muzero_tf.agents.muzero.model import Architecture, LearnedModel, MakeNetwork
from muzero_tf.agents.muzero.networks import Blueprint
from muzero_tf.agents.muzero.policy import MuZeroPolicy
from muzero_tf.agents.muzero.variants import (
    chance,
    consistency,
    exploration,
    gumbel,
    reanalyse,
    reconstruction,
    sampled,
    simulator,
    subclass,
    symmetries,
)
from muzero_tf.agents.muzero.variants.config import MuZeroConfig
from muzero_tf.core.contract import EnvAgent
from muzero_tf.core.learning.replay_learner import columns_for
from muzero_tf.envs import features
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.replay.buffer import replay_bytes
from muzero_tf.replay.table import Column


@dataclasses.dataclass(frozen=True)
class MuZero(EnvAgent):
    """MuZero for one environment. It holds no weights and no experience."""

    config: MuZeroConfig
    spec: EnvSpec
    model: Callable[[Blueprint, Architecture], LearnedModel]
    architecture: Architecture
    planner: mcts.Planner
    targets: targets.Targets
    loss: Loss

    def make_model(self, rng: np.random.Generator) -> LearnedModel:
        """A model with initial weights."""
        config, bins = self.config, (len(ops.VALUE_POINTS), len(ops.REWARD_POINTS))
        bins = bins if config.normalize_rewards else (config.value_bins, config.reward_bins)
        sizes = Sizes(features.action_size(self.spec), self.planner.num_outputs, *bins)
        blueprint = Blueprint(config, self.spec, sizes, rng)
        return subclass.with_own_layers(config, self.model, blueprint, self.architecture)

    def make_policy(self) -> MuZeroPolicy:
        kind = simulator.SimulatorPolicy if self.config.plans_with_simulator else MuZeroPolicy
        return kind(self.config, self.spec, self.make_model(np.random.default_rng(0)), self.planner)

    def make_learner(self, seed: int, strategy: tf.distribute.Strategy) -> MuZeroLearner:
        columns = columns_for(self.spec, self.columns(), self.config.belief_size)
        return MuZeroLearner(self.make_model, self.targets, self.loss, columns, seed, strategy)

    def columns(self) -> dict[str, Column]:
        """What replay keeps of each search."""
        value = {"search_value": Column((), np.float32)}
        return self.planner.columns() | (value if self.config.plans_with_simulator else {})

    def logged_columns(self, actions: np.ndarray) -> dict[str, np.ndarray]:
        """A logged action stands in for the search's policy, and so is the policy's target."""
        columns = {name: x for name, x in self.columns().items() if name != "action"}
        rows = {k: np.zeros((len(actions), *x.shape), x.dtype) for k, x in columns.items()}
        if self.spec.action_vector:
            rows["candidates"][:] = actions[:, None]
        rows["policy"][np.arange(len(actions)), 0 if self.spec.action_vector else actions] = 1
        return rows

    def replay_bytes(self) -> int:
        columns = columns_for(self.spec, self.columns(), self.config.belief_size)
        return replay_bytes(self.config.replay_capacity, columns)


def build(config: MuZeroConfig, spec: EnvSpec) -> MuZero:
    """With every later flag at its default, this is the paper's agent."""
    config.check(spec)
    planner, learned = _planner(config, spec), not config.plans_with_simulator
    model: Callable[[Blueprint, Architecture], LearnedModel] = LearnedModel
    unroll, heads = loss.unroll, dict[str, MakeNetwork]()
    terms = [
        Term("value", loss.value_loss, config.value_loss_weight),
        Term("policy", functools.partial(loss.policy_loss, planner)),
    ]
    if learned:
        terms.append(Term("reward", loss.reward_loss))
    if learned and spec.multiplayer:
        terms.append(Term("turn", loss.turn_loss))
    if learned and config.reconstruction_weight:
        heads["reconstruction"] = reconstruction.Decoder
        terms.append(Term("reconstruction", reconstruction.loss, config.reconstruction_weight))
    if learned and config.consistency_weight:
        heads["consistency"] = consistency.Projector
        terms.append(Term("consistency", consistency.loss, config.consistency_weight))
    if learned and config.chance_codes:
        model = functools.partial(chance.ChanceModel, codes=config.chance_codes)
        unroll = functools.partial(chance.unroll, spec)
        terms.append(Term("afterstate_value", chance.q_loss, config.value_loss_weight))
        terms.append(Term("chance", chance.code_loss))
    return MuZero(
        config,
        spec,
        model=model,
        architecture=Architecture(heads=heads) if learned else Architecture(dynamics=None),
        planner=planner,
        targets=_targets(config, spec, planner),
        loss=Loss(terms, unroll, total=functools.partial(subclass.total_loss, config, spec)),
    )


def _planner(config: MuZeroConfig, spec: EnvSpec) -> mcts.Planner:
    rule = gumbel.run_mcts if config.search == "gumbel" else mcts.run_mcts
    search: mcts.Search = functools.partial(rule, config)
    if spec.action_vector:
        count, blind_share = config.num_sampled_actions, config.dirichlet_fraction
        return sampled.SampledPlanner(spec, search, count, blind_share)
    if config.uniform_prior_share:
        search = functools.partial(exploration.uniform_prior, search, config.uniform_prior_share)
    if config.random_move_share:
        search = functools.partial(exploration.random_moves, search, config.random_move_share)
    if not config.max_env_steps:
        search = functools.partial(exploration.within_logs, search)
    return mcts.Planner(spec, search)


def _targets(config: MuZeroConfig, spec: EnvSpec, planner: mcts.Planner) -> targets.Targets:
    turned = [functools.partial(symmetries.turn, spec)] * bool(
        config.symmetries and spec.symmetries
    )
    if config.plans_with_simulator:
        mixed = functools.partial(simulator.with_search_values, config.search_value_share)
        return targets.Targets(config, spec, 0, augmentations=turned, revisions=[mixed])
    readers = ("reconstruction_weight", "consistency_weight", "chance_codes", "reanalyse_share")
    searched = functools.partial(reanalyse.reanalyse, config, planner)
    return targets.Targets(
        config,
        spec,
        config.unroll_steps,
        shares_bootstrap=config.shared_bootstrap,
        with_observations=any(getattr(config, flag) for flag in readers),
        augmentations=turned,
        revisions=[searched] if config.reanalyse_share else [],
    )

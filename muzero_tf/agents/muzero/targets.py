"""From replay to what the unrolled model should have predicted: the pseudocode's `make_target`."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from muzero_tf import ops
from muzero_tf.agents.muzero.config import PaperConfig
from muzero_tf.agents.muzero.model import LearnedModel
from muzero_tf.core.acting.history import History, merge_leading_axes, read_history
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.replay.buffer import ReplayBuffer, Sample


class Batch(NamedTuple):
    """B positions and what followed them, for K unrolled steps and n-step returns.

    A field that the agent has no use for is `()`.
    """

    history: History  # `[B, ...]` what was seen at the position.
    bootstrap: History  # `[B, K + 1, ...]` seen n steps after each state, or at the end.
    actions: tf.Tensor  # `[B, K, ...]` random past the episode's end.
    rewards: tf.Tensor  # `[B, K + n]` u, which is zero past the end.
    # `[B, K + n]` signed. 0 from termination on; past any other end 1, to carry the bootstrap back.
    discounts: tf.Tensor
    policies: tf.Tensor  # `[B, K + 1, A]` pi, the search's action weights.
    in_episode: tf.Tensor  # `[B, K + 1]` whether a step was really taken from the state.
    value_mask: tf.Tensor  # `[B, K + 1]` whether that is so, or the state is absorbing and worth 0.
    weights: tf.Tensor  # `[B]` importance weights.
    seeds: tf.Tensor  # `[B, 2]` stateless. Each replica uses the first of its share.
    legal: tf.Tensor  # `[B, K + 1, A]` the masks of the unrolled states.
    observations: Any = ()  # A `History`, `[B, K + 1, ...]` seen at the unrolled states.
    candidates: tf.Tensor = ()  # `[B, K + 1, A, ...]` the sampled actions that `policies` weigh.
    search_values: tf.Tensor = ()  # `[B, K + 1]` what a true simulator's search found.
    values: tf.Tensor = ()  # `[B, K + 1]` z. The train step adds them, with the newest weights.


@dataclasses.dataclass(frozen=True)
class Targets:
    """Reads batches from replay, and works out their value targets.

    Attributes:
        unroll_steps: K.
        shares_bootstrap: whether all K + 1 returns end in one state, the one K + n steps on.
        with_observations: whether a batch holds them.
        augmentations: each changes a batch in place, once it has been read.
        revisions: each renews a batch's targets in the train step, with the target model.
    """

    config: PaperConfig
    spec: EnvSpec
    unroll_steps: int
    shares_bootstrap: bool = False
    with_observations: bool = False
    augmentations: Sequence[Callable[[Batch, np.random.Generator], None]] = ()
    revisions: Sequence[Callable[[LearnedModel, Batch], Batch]] = ()

    @property
    def steps_ahead(self) -> int:
        """K + n, how far a batch reads past its positions."""
        return self.unroll_steps + self.config.td_steps

    def read_batch(self, replay: ReplayBuffer, sample: Sample, rng: np.random.Generator) -> Batch:
        """Follows each position through its episode, for the actions, the rewards u and pi."""
        config, columns, unroll = self.config, replay.table.columns, self.unroll_steps
        # `[B, K + n]` each, and one more slot. Past an episode's end, its last slot repeats.
        slots, real, absorbed = (x.T for x in replay.follow(sample.ids, self.steps_ahead))
        steps, states = slots[:, :-1], slots[:, : unroll + 1]
        ends = slots[:, -1 if self.shares_bootstrap else config.td_steps :]
        signed = np.where(columns["player_changed"][steps], -config.discount, config.discount)
        discounts = np.where(columns["terminated"][steps], 0, np.where(real, signed, 1))
        actions, taken = self.spec.random_actions(rng, (len(steps), unroll)), real[:, :unroll]
        actions[taken] = columns["action"][steps[:, :unroll][taken]]

        def seen(at: np.ndarray) -> History:
            return read_history(replay, at, config)

        def stored(name: str) -> Any:
            return columns[name][states] if name in columns else ()

        batch = Batch(
            history=seen(steps[:, 0]),
            bootstrap=seen(ends),
            actions=actions,
            rewards=columns["reward"][steps] * real,
            discounts=discounts.astype(np.float32),
            policies=stored("policy"),
            in_episode=real[:, : unroll + 1],
            value_mask=(real | absorbed)[:, : unroll + 1],
            weights=sample.weights,
            seeds=rng.integers(2**31 - 1, size=(len(steps), 2), dtype=np.int32),
            legal=stored("legal_actions"),
            observations=seen(states) if self.with_observations else (),
            candidates=stored("candidates"),
            search_values=stored("search_value"),
        )
        for augmentation in self.augmentations:
            augmentation(batch, rng)
        return batch

    def with_values(self, target: LearnedModel, batch: Batch) -> Batch:
        """Adds the value targets z, which end in the target network's value."""
        values = target.initial_inference(merge_leading_axes(batch.bootstrap)).value
        by_position = tf.reshape(values, batch.bootstrap.actions.shape[:2])
        batch = batch._replace(values=value_targets(batch, by_position))
        for revise in self.revisions:
            batch = revise(target, batch)
        return batch


def value_targets(batch: Batch, bootstrap_values: tf.Tensor) -> tf.Tensor:
    """z_t = u_t+1 + gamma u_t+2 + ... + gamma^(n-1) u_t+n + gamma^n v_t+n, as `[B, K + 1]`."""
    n = batch.rewards.shape[1] - bootstrap_values.shape[1] + 1
    # The windows that are kept read only the values from step n on.
    v_t = tf.pad(tf.transpose(bootstrap_values), [[n - 1, 0], [0, 0]])
    returns = ops.n_step_returns(tf.transpose(batch.rewards), tf.transpose(batch.discounts), v_t, n)
    return tf.stop_gradient(tf.transpose(returns[: batch.value_mask.shape[1]]))

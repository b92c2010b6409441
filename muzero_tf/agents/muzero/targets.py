"""From replay to what the unrolled model should have predicted: the pseudocode's `make_target`."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from muzero_tf import ops
from muzero_tf.agents.muzero.config import PaperConfig
from muzero_tf.core.acting.history import History
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.replay.buffer import ReplayBuffer, Sample


class Batch(NamedTuple):
    """B positions and what followed them, for K unrolled steps and n-step returns."""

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
    extras: dict[str, Any]  # By name, `[B, ...]` arrays that extensions add.
    values: Any = ()  # `[B, K + 1]` z. The train step adds them, with the newest weights.


class Window(NamedTuple):
    """Where in `replay` the K + n steps after each position of `sample` are."""

    replay: ReplayBuffer
    sample: Sample
    rng: np.random.Generator
    steps: np.ndarray  # `[B, K + n]` slots. Past an episode's end, its last repeats.
    in_episode: np.ndarray  # `[B, K + n]` whether the step was really taken.
    absorbed: np.ndarray  # `[B, K + n]` whether the episode had terminated before it.
    states: np.ndarray  # `[B, K + 1]` the slots of the unrolled states.
    bootstrap: np.ndarray  # `[B, K + 1]` the slots of the states n steps after those.


def find_window(
    config: PaperConfig, replay: ReplayBuffer, sample: Sample, rng: np.random.Generator
) -> Window:
    """Follows each sampled position through its episode."""
    unroll, n = config.unroll_steps, config.td_steps
    slots, *masks = (array.T for array in replay.follow(sample.ids, unroll + n))
    states, bootstrap = slots[:, : unroll + 1], slots[:, n:]
    return Window(replay, sample, rng, slots[:, :-1], masks[0], masks[1], states, bootstrap)


def read_batch(config: PaperConfig, spec: EnvSpec, window: Window) -> Batch:
    """Reads the actions, the observed rewards u and the search policies pi."""
    replay, sample, rng, steps, in_episode, *_ = window
    columns, unroll = replay.table.columns, window.states.shape[1] - 1
    signed = np.where(columns["player_changed"][steps], -config.discount, config.discount)
    discounts = np.where(columns["terminated"][steps], 0, np.where(in_episode, signed, 1))
    actions, taken = spec.random_actions(rng, (len(steps), unroll)), in_episode[:, :unroll]
    actions[taken] = columns["action"][steps[:, :unroll][taken]]
    return Batch(
        history=History(*replay.observe(steps[:, 0], config.history)),
        bootstrap=History(*replay.observe(window.bootstrap, config.history)),
        actions=actions,
        rewards=columns["reward"][steps] * in_episode,
        discounts=discounts.astype(np.float32),
        policies=columns["policy"][window.states],
        in_episode=in_episode[:, : unroll + 1],
        value_mask=(in_episode | window.absorbed)[:, : unroll + 1],
        weights=sample.weights,
        extras={},
    )


def value_targets(batch: Batch, bootstrap_values: tf.Tensor) -> tf.Tensor:
    """z_t = u_t+1 + gamma u_t+2 + ... + gamma^(n-1) u_t+n + gamma^n v_t+n, as `[B, K + 1]`."""
    n = batch.rewards.shape[1] - bootstrap_values.shape[1] + 1
    # The windows that are kept read only the values from step n on.
    v_t = tf.pad(tf.transpose(bootstrap_values), [[n - 1, 0], [0, 0]])
    returns = ops.n_step_returns(tf.transpose(batch.rewards), tf.transpose(batch.discounts), v_t, n)
    return tf.stop_gradient(tf.transpose(returns[: batch.value_mask.shape[1]]))

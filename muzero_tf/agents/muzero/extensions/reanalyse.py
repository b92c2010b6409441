"""Reanalyse (appendix H of the paper): searches stored positions again, with newer weights."""

from __future__ import annotations

import dataclasses

import numpy as np

from muzero_tf.agents.muzero.config import PaperConfig
from muzero_tf.agents.muzero.extensions import batches
from muzero_tf.agents.muzero.extensions.deferred import Extension, LearnedModel, base, tf
from muzero_tf.config.options import option
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.replay.buffer import ReplayBuffer, Sample


@dataclasses.dataclass(frozen=True)
class ReanalyseConfig(PaperConfig):
    """How much to search again."""

    reanalyse_share: float = option(
        0.0,
        "The share of each batch, one row at least, that is searched again for targets.",
        at_least=0,
        at_most=1,
    )
    reanalyse_simulations: int | None = option(
        None, "Simulations of such a search, if not as many as for a move.", at_least=1
    )
    reanalyse_value_weight: float = option(
        0.5,
        "The share of its value in the target, beside the n-step return.",
        at_least=0,
        at_most=1,
    )

    def unmet_needs(self) -> dict[str, tuple[str, ...]]:
        needs = {"--reanalyse_share": ("reanalyse_simulations", "reanalyse_value_weight")}
        return super().unmet_needs() | ({} if self.reanalyse_share else needs)


class Reanalyse(Extension):
    """Renews the targets of every unrolled state, for the first `--reanalyse_share` of a batch.

    The search runs inside the train step. Its policy replaces the stored one. Its value is mixed
    into the n-step return, whose rewards were earned by an older policy.
    """

    config: ReanalyseConfig

    @staticmethod
    def is_on(config: ReanalyseConfig, spec: EnvSpec) -> bool:
        return config.reanalyse_share > 0

    def find_window(
        self, replay: ReplayBuffer, sample: Sample, rng: np.random.Generator
    ) -> base.Window:
        order = rng.permutation(len(sample.ids))  # A sample comes sorted by its place in replay.
        return super().find_window(replay, Sample(sample.ids[order], sample.weights[order]), rng)

    def read_batch(self, window: base.Window) -> base.Batch:
        batch = super().read_batch(window)
        batch.extras["legal_actions"] = window.replay.table.columns["legal_actions"][window.states]
        batch = batches.with_observations(batch, window, self.config.history)
        return batches.with_seeds(batch, window.rng)

    def make_targets(self, target: LearnedModel, batch: base.Batch) -> base.Batch:
        batch, config = super().make_targets(target, batch), self.config
        size, states = batch.in_episode.shape
        count = max(round(config.reanalyse_share * size), 1)
        seen = tf.nest.map_structure(lambda x: x[:count], batch.extras["observations"])
        legal = tf.reshape(batch.extras["legal_actions"][:count], [count * states, -1])
        simulations = config.reanalyse_simulations or config.num_simulations
        settings = base.SearchSettings(simulations, batch.extras["seeds"][0], 1.0, 1.0)
        result, stored = self.plan(target, base.merge_leading_axes(seen), legal, settings)

        def renewed(old: tf.Tensor, new: tf.Tensor) -> tf.Tensor:
            new = tf.reshape(new, [count, *old.shape[1:]])
            return tf.stop_gradient(tf.concat([new, old[count:]], axis=0))

        # Past an episode's end there is no state to search, and the stored target stands.
        weight = config.reanalyse_value_weight * tf.cast(batch.in_episode, tf.float32)
        change = renewed(batch.values, improved_value(result)) - batch.values
        policies = renewed(batch.policies, stored.pop("policy"))
        extras = batch.extras | {name: renewed(batch.extras[name], x) for name, x in stored.items()}
        return batch._replace(
            values=batch.values + weight * change, policies=policies, extras=extras
        )


def improved_value(result: base.Result) -> tf.Tensor:
    """The mean Q under the search's policy. The root's mean would count Gumbel's losing tries."""
    weights = result.action_weights * tf.cast(result.visit_counts > 0, tf.float32)
    total = tf.reduce_sum(weights, axis=1)
    return tf.where(total > 0, tf.reduce_sum(weights * result.q_values, 1) / total, result.value)

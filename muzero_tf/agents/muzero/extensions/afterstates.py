"""Afterstates (Antonoglou et al., 2022) with an off-policy Q, for one player.

The model's step is split in two. The afterstate phi(s, a) carries Q(s, a), and the next state
follows from it. Q learns the worth of the present policy from any old step in replay, so the
search compares actions that were measured and not only imagined. `afterstate_model.py` has the
networks, and `afterstate_acting.py` the choice of a move.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from muzero_tf.agents.muzero.config import PaperConfig
from muzero_tf.agents.muzero.extensions import batches
from muzero_tf.agents.muzero.extensions.afterstate_acting import AfterstateActing, gumbel_noise
from muzero_tf.agents.muzero.extensions.afterstate_model import (
    AfterstateModel,
    Prediction,
    action_policy,
    decoded,
    flattened,
)
from muzero_tf.agents.muzero.extensions.deferred import (
    LearnedModel,
    base,
    mixed,
    tf,
)
from muzero_tf.config.options import option
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError
from muzero_tf.replay.buffer import ReplayBuffer, Sample

# An error counts up to this many times the prediction's own size. A rare, large reward that keeps
# coming raises the prediction and so this bound, until it counts in full. A single one never does.
_LARGEST_ERROR = 30.0
_ENTROPY_SHARE = 0.5  # Of the most that a choice among the candidates could have.
_FIRST_ENTROPY, _LAST_ENTROPY = 0.0, -2.0  # Nats for each continuous entry, which spans 2.


@dataclasses.dataclass(frozen=True)
class AfterstatesConfig(PaperConfig):
    """Whether to use afterstates, and how far to trust the model."""

    afterstates: bool = option(
        False,
        "Learn an off-policy Q on afterstates, in place of a value for each state.",
        fixed=True,
    )
    model_trust: float = option(
        0.5,
        "With afterstates, the share of what the search finds one step deeper that it counts.",
        at_least=0,
        at_most=1,
    )
    paid_steps: int = option(
        1000,
        "With afterstates, about the most rewards that a value adds up. A number that is far too "
        "high makes values less precise.",
        at_least=1,
        fixed=True,
    )

    def unmet_needs(self) -> dict[str, tuple[str, ...]]:
        if not self.afterstates or self.plans_with_simulator:
            return super().unmet_needs() | {"--afterstates": ("model_trust", "paid_steps")}
        supports = ("value_support", "value_bins", "reward_support", "reward_bins")
        targets = ("reanalyse_share", "bootstrap_actions", "shared_bootstrap", "symmetries")
        idle = (*supports, *targets, "normalize_rewards", "reconstruction_weight")
        return super().unmet_needs() | {
            "a value head, as --recipe=discrete and --recipe=sampled have": idle
        }


class Unrolled(NamedTuple):
    """The model, unrolled for K steps from each of B positions."""

    model: AfterstateModel
    batch: base.Batch
    root: tf.Tensor  # `[B, units]`
    q: tf.Tensor  # `[B, K, 2]` outputs of the two heads, for the actions that were taken.
    predicted: Prediction  # `[B, K, ...]` where each led.
    extras: dict[str, tf.Tensor]  # `[B, K, ...]` of `next_state`.

    @property
    def taken(self) -> tf.Tensor:
        """`[B, K]` whether the step was really taken."""
        return self.batch.in_episode[:, : self.q.shape[1]]


class Afterstates(AfterstateActing):
    """Replaces the value head and its targets, and trains the policy to follow Q."""

    config: Any

    @staticmethod
    def is_on(config: AfterstatesConfig, spec: EnvSpec) -> bool:
        return config.afterstates

    def check(self) -> None:
        super().check()
        if self.spec.two_player or self.config.is_customized():
            raise UserError(
                "--afterstates needs one player, and an agent without its own make_layers or loss."
            )

    def model_type(self) -> type[LearnedModel]:
        return mixed(AfterstateModel, super().model_type())

    @property
    def policy(self) -> Any:
        """How the policy head is read, if the actions are vectors."""
        return action_policy(self.spec)

    def find_window(
        self, replay: ReplayBuffer, sample: Sample, rng: np.random.Generator
    ) -> base.Window:
        """The last unrolled state takes no action, and so has no Q and needs no return."""
        w = super().find_window(replay, sample, rng)
        return w._replace(bootstrap=w.bootstrap[:, :-1])

    def read_batch(self, window: base.Window) -> base.Batch:
        batch, legal = super().read_batch(window), window.replay.table.columns["legal_actions"]
        following = window._replace(states=window.states[:, 1:])
        batch = batches.with_observations(batch, following, self.config.history)
        batch.extras.update(
            legal=legal[window.steps[:, 0]], bootstrap_legal=legal[window.bootstrap]
        )
        batch = batch._replace(rewards=batch.rewards[:, :-1], discounts=batch.discounts[:, :-1])
        return batches.with_seeds(batch, window.rng)

    def bootstrap_value(self, target: Any, history: base.History, batch: base.Batch) -> tf.Tensor:
        """Q of an action that the policy picks. A maximum over Q itself would pick out its errors.

        A policy that climbs Q's gradient still finds them, so it gets the lower of the two heads.
        """
        state = flattened(target.representation(*target.preprocess(history)))
        legal = tf.reshape(batch.extras["bootstrap_legal"], [-1, self.spec.num_actions])
        logits, reduce = target.policy_logits(state, legal), tf.reduce_mean
        logits = base.features.masked_policy(self.spec, logits, legal)
        action = target.own_choice(logits)
        if self._is_continuous:
            policy, reduce = self.policy.distribution(logits), tf.reduce_min
            action = policy.sample(policy.training_noise(batch.extras["seeds"][0] + 1))
        outputs = target.q_outputs(target.afterstate(state, action[:, None])[:, 0])
        return decoded(reduce(outputs, axis=-1), target.value_scale())

    def make_targets(self, target: Any, batch: base.Batch) -> base.Batch:
        """Adds `next_states`, the `[B, K, units]` encodings of what was really seen."""
        batch, (size, steps) = super().make_targets(target, batch), batch.actions.shape[:2]
        seen = base.merge_leading_axes(batch.extras["observations"])
        real = tf.stop_gradient(tf.reshape(self.encode(target, seen, batch, 2), [size, steps, -1]))
        extras = batch.extras | {"next_states": real}
        return batch._replace(values=batch.values[:, :steps], extras=extras)

    def unroll(self, model: Any, batch: base.Batch) -> Any:
        root = state = flattened(self.encode(model, batch.history, batch, view=1))
        steps = []
        for k, action in enumerate(tf.unstack(batch.actions, axis=1)):
            afterstate = model.afterstate(state, action[:, None])[:, 0]
            mean = model.transition(state, afterstate)
            state, extras = self.next_state(model, batch, k, afterstate, mean)
            steps.append((model.q_outputs(afterstate), mean, extras))
            state = base.ops.scale_gradient(state, 0.5)
        stacked = tf.nest.map_structure(lambda *x: tf.stack(x, 1), *steps)
        return Unrolled(model, batch, root, *stacked)

    def next_state(
        self, model: Any, batch: base.Batch, k: int, afterstate: tf.Tensor, mean: Prediction
    ) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        """Where an unroll goes on from after step k, and `[B, ...]` extras to keep of the step."""
        return model.as_state(mean.state), {}

    def model_losses(
        self, model: Any, batch: base.Batch, k: int, predicted: Prediction
    ) -> dict[str, base.Term]:
        """Those of a prediction for step k."""
        ended = batch.discounts[:, k] == 0
        # The search takes no value from this head, so a rare, large reward need not disturb it.
        l_r = _regression(predicted.reward, batch.rewards[:, k], model.reward_scale(), 1.0)[0]
        l_end = tf.nn.sigmoid_cross_entropy_with_logits(tf.cast(ended, tf.float32), predicted.ends)
        l_state = model.state_loss(predicted.state, batch.extras["next_states"][:, k])
        return {
            "reward": base.Term(l_r),
            "termination": base.Term(l_end),
            "consistency": base.Term(tf.where(ended, 0.0, l_state), self.config.consistency_weight),
        }

    def policy_loss(self, model: Any, state: tf.Tensor, batch: base.Batch) -> tf.Tensor:
        """`[B]`, which also tunes the temperature."""
        return (self._climb_q if self._is_continuous else self._follow_q)(model, state, batch)

    def loss_terms(self, unrolled: Any, target: Any) -> dict[str, base.Term]:
        model, batch = unrolled.model, unrolled.batch

        def mean_over_steps(losses: tf.Tensor) -> tf.Tensor:
            return tf.reduce_mean(tf.where(unrolled.taken, losses, 0.0), axis=1)

        q_loss, errors = _regression(unrolled.q, batch.values[..., None], model.value_scale())
        l_q = mean_over_steps(tf.reduce_mean(q_loss, axis=-1))
        # Q's errors are divided by their usual size, so that its share of the gradient is steady.
        size = model.error_size.read()
        l_q = l_q / size + model.error_size.loss(1 - tf.abs(errors[:, 0, 0]) / size)
        terms = {
            "value": base.Term(l_q, self.config.value_loss_weight),
            "policy": base.Term(self.policy_loss(model, tf.stop_gradient(unrolled.root), batch)),
        }
        by_step = [
            self.model_losses(model, batch, k, Prediction(*(x[:, k] for x in unrolled.predicted)))
            for k in range(batch.actions.shape[1])
        ]
        for name, term in by_step[0].items():
            losses = tf.stack([each[name].loss for each in by_step], axis=1)
            terms[name] = term._replace(loss=mean_over_steps(losses))
        return terms

    def total_loss(
        self, unrolled: Any, terms: dict[str, tf.Tensor]
    ) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        total, logged = super().total_loss(unrolled, terms)
        return total, logged | {"learner/temperature": unrolled.model.temperature.read()[None]}

    def value_errors(self, unrolled: Any) -> tuple[tf.Tensor, tf.Tensor]:
        model, q = unrolled.model, tf.reduce_mean(unrolled.q[:, 0], axis=-1)
        errors = _regression(q, unrolled.batch.values[:, 0], model.value_scale())[1]
        return errors / model.error_size.read(), tf.ones(())

    def describe(self, unrolled: Any) -> tuple[dict[str, tf.Tensor], dict[str, tf.Tensor]]:
        model, batch = unrolled.model, unrolled.batch
        return {
            "targets/value": batch.values,
            "targets/reward": batch.rewards[:, : batch.actions.shape[1]],
            "predictions/value": decoded(tf.reduce_mean(unrolled.q, -1), model.value_scale()),
            "predictions/reward": decoded(unrolled.predicted.reward, model.reward_scale()),
        }, {}

    def improved_policy(
        self, temperature: Any, q: tf.Tensor, legal: tf.Tensor
    ) -> tuple[base.Categorical, tf.Tensor]:
        """softmax(Q / temperature) over legal `[B, C]` choices, and the temperature's loss."""
        logits = tf.stop_gradient(q) / temperature.read()
        improved = base.Categorical(tf.where(legal, logits, base.IMPOSSIBLE))
        most = tf.math.log(tf.maximum(tf.reduce_sum(tf.cast(legal, tf.float32), axis=1), 1))
        return improved, temperature.loss(improved.entropy() - _ENTROPY_SHARE * most)

    def _follow_q(self, model: Any, state: tf.Tensor, batch: base.Batch) -> tf.Tensor:
        """The cross-entropy from softmax(Q / temperature) to the policy, over a few candidates.

        They are drawn from a flattened policy, so that every action is looked at now and then.
        """
        logits, seed = model.policy(state), batch.extras["seeds"][0]
        count = self.config.num_sampled_actions
        if self.spec.action_vector:
            flat = base.features.masked_policy(self.spec, logits / 2, batch.extras["legal"])
            candidates = self.policy.candidates(
                flat, self.policy.distribution(flat).training_noise(seed, count)
            )
            log_p = self.policy.log_probs(logits, candidates)
            legal = tf.ones_like(log_p, tf.bool)
        else:
            scores = tf.where(
                batch.extras["legal"], logits / 2 + gumbel_noise(logits, seed), base.IMPOSSIBLE
            )
            scores, candidates = tf.math.top_k(scores, min(count, self.spec.num_actions))
            log_p, legal = tf.gather(logits, candidates, batch_dims=1), scores > base.IMPOSSIBLE
        q = tf.reduce_mean(model.q_outputs(model.afterstate(state, candidates)), axis=-1)
        improved, tuning = self.improved_policy(model.temperature, q, legal)
        loss = improved.kl(base.Categorical(tf.where(legal, log_p, base.IMPOSSIBLE))) + tuning
        if self.spec.masked and not self.spec.action_vector:
            # Below the search's root, only the policy keeps it off illegal moves.
            allowed = tf.where(batch.extras["legal"], logits, base.IMPOSSIBLE)
            loss += tf.reduce_logsumexp(logits, axis=1) - tf.reduce_logsumexp(allowed, axis=1)
        return loss

    def _climb_q(self, model: Any, state: tf.Tensor, batch: base.Batch) -> tf.Tensor:
        """temperature log pi(a) - Q(s, a) at a draw a, as in Soft Actor-Critic."""
        policy = self.policy.distribution(model.policy(state))
        return self.climbing_loss(model, state, batch, policy, lambda action: action)

    def climbing_loss(
        self, model: Any, state: tf.Tensor, batch: base.Batch, policy: Any, completed: Callable
    ) -> tf.Tensor:
        """That of a `SquashedGaussian`, whose draws `completed` turns into whole actions."""
        noise = policy.training_noise(batch.extras["seeds"][0])
        action, log_p = policy.sample(noise), policy.log_density(noise)
        with tf.GradientTape(watch_accessed_variables=False) as tape:  # Q's weights must not move.
            tape.watch(action)
            afterstate = model.afterstate(state, completed(action)[:, None])
            q = tf.reduce_mean(model.q_outputs(afterstate), (1, 2))
        gain = tf.stop_gradient(tape.gradient(q, action)) * (action - tf.stop_gradient(action))
        # A run trades variety for precision. A policy that narrows early keeps its first gait.
        wanted = action.shape[1] * base.ops.linear_decay(
            batch.extras["env_steps"], _FIRST_ENTROPY, _LAST_ENTROPY, self.config.schedule_steps
        )
        loss = log_p - tf.reduce_sum(gain, axis=1) / model.temperature.read()
        return 0.1 * loss + model.temperature.loss((-log_p - wanted) / action.shape[1])


def _regression(
    outputs: tf.Tensor, targets: tf.Tensor, knee: tf.Tensor, limit: float = _LARGEST_ERROR
) -> tuple[tf.Tensor, ...]:
    """The loss, and the error as a share of the prediction's size, which is its gradient.

    The error's weight does not depend on the target, so the prediction ends at the targets' mean.
    A squared error between `outputs` and asinh of the targets would undervalue every gamble.
    """
    predicted = decoded(outputs, 1.0)
    errors = (predicted - targets / knee) * tf.math.rsqrt(1 + predicted**2)
    errors = tf.stop_gradient(tf.clip_by_value(errors, -limit, limit))
    return tf.square(outputs - tf.stop_gradient(outputs) + errors) / 2, errors

"""The search of Sampled MuZero (Hubert et al., 2021), for actions too many to list."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from muzero_tf.search.records import ModelStep, Result, Root, Step, StochasticModel

_REPEAT_LOGIT = -1e9


class Candidates(NamedTuple):
    """The K actions that one node may try, drawn from some distribution beta.

    Attributes:
        actions: `[B, K, ...]` of any type. They may repeat.
        log_ratios: `[B, K]`, `log(pi / beta)` up to a constant. None if beta is the policy pi.
    """

    actions: tf.Tensor
    log_ratios: tf.Tensor | None = None


def sampled(
    root: Root,
    model_step: ModelStep | StochasticModel,
    *,
    candidates: Candidates,
    propose: Callable[[Step], Candidates],
    search: Callable[[Root, Any], Result],
) -> Result:
    """Runs `search` over each node's candidates, with the prior `(counts / K) * pi / beta`.

    Args:
        root: The positions to search from. Its `prior_logits` are not read, and its
            `legal_actions`, if any, are `[B, K]` and apply to the candidates.
        model_step: The model, which takes actions `[B, ...]`. Only `propose` reads the
            `prior_logits` that it gives, so they can be any parameters of a policy.
        candidates: The root's.
        propose: Gives those of a new node, in the same shape.
        search: `puct` or `gumbel`, with its keywords bound.

    Returns:
        The result. Its `action` is the chosen candidate itself, `[B, ...]`; its other `[B, K]`
        fields are by candidate. A repeated action's statistics are at its first place.
    """

    def chosen(node: tuple[Any, tf.Tensor], index: tf.Tensor) -> tuple[Any, tf.Tensor]:
        state, actions = node
        return state, tf.gather(actions, index, batch_dims=1)

    def with_candidates(step: Step) -> Step:
        proposed = propose(step)
        return step._replace(state=(step.state, proposed.actions), prior_logits=_prior(proposed)[0])

    def by_index(model: ModelStep | StochasticModel) -> ModelStep | StochasticModel:
        if not isinstance(model, StochasticModel):
            return lambda node, index: with_candidates(model(*chosen(node, index)))
        return model._replace(
            afterstate=lambda node, index: model.afterstate(*chosen(node, index)),
            outcome=lambda afterstate, code: with_candidates(model.outcome(afterstate, code)),
        )

    logits, allowed = _prior(candidates)
    if root.legal_actions is not None:
        allowed &= tf.cast(root.legal_actions, tf.bool)
    node = (root.state, candidates.actions)
    result = search(Root(node, logits, root.value, allowed), by_index(model_step))
    return result._replace(action=tf.gather(candidates.actions, result.action, batch_dims=1))


def _prior(candidates: Candidates) -> tuple[tf.Tensor, tf.Tensor]:
    """`[B, K]` each: the logits, and whether the candidate is its action's first."""
    actions = tf.convert_to_tensor(candidates.actions)
    if actions.shape.rank < 2 or not actions.shape[1]:
        raise ValueError(f"Candidates must be [B, K, ...] with K known, got {actions.shape}.")
    pairs = tf.equal(actions[:, :, None], actions[:, None, :])
    same = tf.reduce_all(pairs, axis=list(range(3, pairs.shape.rank)))  # [B, K, K]
    places = tf.range(actions.shape[1])
    first = ~tf.reduce_any(same & (places < places[:, None]), axis=2)
    logits = tf.math.log(tf.reduce_sum(tf.cast(same, tf.float32), axis=2))
    if candidates.log_ratios is not None:
        logits += candidates.log_ratios
    return tf.where(first, logits, _REPEAT_LOGIT), first

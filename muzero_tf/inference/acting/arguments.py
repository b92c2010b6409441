"""Turns what a caller hands a loaded agent into checked, encoded batches."""

import functools
import operator
from typing import Any

import numpy as np

from muzero_tf.envs.adapters import by_column, openspiel
from muzero_tf.envs.environment import mask_in
from muzero_tf.envs.spaces import Observation, read_array, stacked
from muzero_tf.errors import UserError
from muzero_tf.inference.acting.experience import Experience
from muzero_tf.inference.snapshot import EnvSnapshot


class Reader:
    """Reads observations with their masks. `player` is as in `SavedAgent`.

    Attributes:
        experience: what the agent has met, by which a reading outside its space is judged.
    """

    def __init__(self, snapshot: EnvSnapshot) -> None:
        self._spec, self.experience = snapshot.spec, Experience(snapshot)

    def one(
        self, observation: Any, legal_actions: Any = None, player: Any = None
    ) -> tuple[Observation, Any]:
        """A batch of one, and the mask that was given or came with the observation, if any."""
        mask, to_play = mask_in(observation), 0
        if self._spec.game:
            to_play = openspiel.player_to_move(observation, self._spec.game, player)
            observation, mask = openspiel.view(observation, to_play)
        if self._spec.from_columns:
            observation = by_column.row(observation, self._spec)
        try:
            encoded = tuple(leaf[None] for leaf in self._spec.encode(observation, to_play))
        except UserError as error:
            match observation:
                case tuple((_, dict())) | tuple((_, _, _, _, dict())):
                    raise type(error)(
                        f"{error}. If that is all that reset or step returned, pass its first item."
                    ) from None
            raise
        self.experience.require_in_space(encoded)
        return encoded, mask if legal_actions is None else legal_actions

    def to_act(
        self, observation: Any, legal_actions: Any, player: Any = None
    ) -> tuple[Observation, np.ndarray]:
        """A batch of one, with its `[1, A]` mask."""
        encoded, mask = self.one(observation, legal_actions, player)
        return encoded, self.legal(mask, needed=True)[None]

    def batch(
        self, observations: Any, legal_actions: Any, player: Any
    ) -> tuple[Observation, np.ndarray]:
        """A batch of N, with its `[N, A]` mask."""
        to_play, first = 0, self._spec.leaves[0]
        if self._spec.game:
            to_play = [openspiel.player_to_move(x, self._spec.game, player) for x in observations]  # type: ignore[assignment]
            views = list(map(openspiel.view, observations, np.ravel(to_play).tolist()))
            observations, masks = [x[0] for x in views], [x[1] for x in views]
        else:
            masks = mask_in(observations := stacked(observations))
            if self._spec.from_columns and len(observations):
                observations = by_column.row(observations, self._spec, batch=True)
        try:
            is_empty = isinstance(observations, list) and not observations
            count = (
                0 if is_empty else len(functools.reduce(operator.getitem, first.path, observations))
            )
        except (LookupError, TypeError):
            raise UserError(f"act_batch needs {first.name} with a leading axis.") from None
        if not count:
            return (), np.ones((0, self._spec.num_actions), bool)
        legal = self.legal(masks if legal_actions is None else legal_actions, (count,), needed=True)
        try:
            encoded = self._spec.encode(observations, to_play, (count,))
            self.experience.require_in_space(encoded)
            return encoded, legal
        except UserError as error:
            raise type(error)(
                f"In a batch of {count} along the first axis, {error}. One observation goes to act."
            ) from None

    def legal(self, mask: Any, batch: tuple[int, ...] = (), needed: bool = False) -> np.ndarray:
        """`[*batch, A]` booleans. With no mask all are legal, unless one is `needed`."""
        if mask is None:
            if needed and self._spec.masked:
                raise UserError("This agent was trained with action masks. Pass legal_actions.")
            return np.ones((*batch, self._spec.num_actions), bool)
        if self._spec.action_vector and not self._spec.masked:
            raise UserError("legal_actions needs a Discrete action space, or training with masks.")
        return self._spec.encode_mask(mask, batch)


def read_memory(given: Any, blank: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
    """A memory that the agent gave earlier, in the form of `blank`, which none stands for."""
    if given is None or ((is_list := isinstance(given, list | tuple)) and not given):
        return blank
    if not (is_list and len(given) == len(blank)):
        raise UserError("memory must be one that this agent gave earlier, or be left out.")
    return tuple(
        read_array(given, (i,), x.shape, "memory", np.float32).astype(x.dtype) if x.size else x
        for i, x in enumerate(blank)
    )

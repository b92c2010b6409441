"""What an agent knows about its environment. It is saved with the agent, as JSON."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from muzero_tf.envs.actions import ActionVector
from muzero_tf.envs.spaces import Leaf, Observation
from muzero_tf.envs.symmetry import Symmetry
from muzero_tf.errors import UserError
from muzero_tf.networks.grids import halvings

PLAYER_LEAF = Leaf(("to_play",), (), "int32", sizes=(2,), starts=(0,))


@dataclasses.dataclass(frozen=True)
class EnvSpec:
    """The spaces and conventions of an environment.

    Attributes:
        leaves: the arrays of an observation.
        num_actions: the size of a Discrete action space, and so of the mask. Else 1.
        action_start: its first action. Agents count from 0.
        masked: whether the environment says which actions are legal.
        two_player: whether it reports `info["to_play"]`.
        game: for OpenSpiel, the game's name and changed parameters. The last leaf is then the
            player to move, which many of its observation tensors leave out.
        random_game_length: for a game, the mean number of moves in random play.
        largest_return: for a game, the largest size of a return in random play.
        action_vector: the action space, if it is not Discrete.
        symmetries: those that a run with `--symmetries` trains with.
    """

    leaves: tuple[Leaf, ...]
    num_actions: int
    action_start: int = 0
    masked: bool = False
    two_player: bool = False
    game: str = ""
    random_game_length: float = dataclasses.field(default=0.0, compare=False)
    largest_return: float = dataclasses.field(default=0.0, compare=False)
    action_vector: ActionVector | None = None
    symmetries: tuple[Symmetry, ...] = dataclasses.field(default=(), compare=False)

    @property
    def action_shape(self) -> tuple[int, ...]:
        """The shape of one action, as agents see it."""
        return (len(self.action_vector.low),) if self.action_vector else ()

    @property
    def action_dtype(self) -> str:
        """Its type."""
        return "float32" if self.action_vector and self.action_vector.continuous else "int32"

    def decode_action(self, action: Any) -> Any:
        """The member of the action space that an agent's action stands for."""
        if self.action_vector:
            return self.action_vector.decode(action)
        return int(action) + self.action_start

    def random_actions(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        """Uniformly random actions, whatever the mask."""
        if self.action_vector:
            return self.action_vector.draw(rng, shape)
        return rng.integers(self.num_actions, size=shape).astype(np.int32)

    @property
    def grid(self) -> tuple[int, int] | None:
        """The height and width of the observation's largest image, if it has one."""
        return max((leaf.grid for leaf in self.leaves if leaf.grid), key=math.prod, default=None)

    @property
    def has_image(self) -> bool:
        """Whether an array is a picture or a game's board. One with two axes may be a table."""
        board = self.two_player or self.game
        return any(len(x.shape) > 2 and x.grid and (board or not x.is_table) for x in self.leaves)

    @property
    def is_downsampled(self) -> bool:
        """Whether a residual network shrinks that image."""
        return self.grid is not None and halvings(self.grid) > 0

    def encode(self, observation: Any, to_play: int = 0) -> Observation:
        """Copies an observation into one array per leaf."""
        own = [leaf.encode(observation) for leaf in self._own_leaves]
        return (*own, np.array(to_play, np.int32)) if self.game else tuple(own)

    @functools.cached_property
    def _own_leaves(self) -> tuple[Leaf, ...]:
        return self.leaves[:-1] if self.game else self.leaves

    def encode_mask(self, mask: Any) -> np.ndarray:
        """Copies a live state's 0/1 mask into `[A]` booleans."""
        given = np.asarray(mask)
        legal = given.astype(bool)
        if given.shape != (self.num_actions,) or (legal != given).any():
            raise UserError(
                f"the action mask must hold a 0 or a 1 for each of the {self.num_actions} actions, "
                f"not a list of action ids; it is {np.array2string(given, threshold=20)}"
            )
        if not legal.any():
            raise UserError("the action mask allows no action, though the episode has not ended")
        return legal

    def require(self, trained_on: "EnvSpec", name: str) -> None:
        """Raises unless this environment, called `name`, fits an agent made for `trained_on`."""
        if self != trained_on:
            raise UserError(
                f"--env={name} does not have the spaces that the run was made for.\n"
                f"  The run: {trained_on}\n  This environment: {self}"
            )

    def to_json(self) -> dict[str, Any]:
        """The fields as plain data."""
        return dataclasses.asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """The inverse of `to_json`, after a trip through a JSON file."""

        def frozen(fields: Mapping[str, Any]) -> dict[str, Any]:
            return {k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()}

        leaves = tuple(Leaf(**frozen(leaf)) for leaf in data["leaves"])
        vector = ActionVector(**frozen(fields)) if (fields := data.get("action_vector")) else None
        # Older runs stored `has_chance` too.
        rest: dict[str, Any] = {k: v for k, v in data.items() if k != "has_chance"}
        rest.update(leaves=leaves, action_vector=vector)
        rest["symmetries"] = tuple(map(Symmetry.from_json, data.get("symmetries", ())))
        return cls(**rest)

    def __str__(self) -> str:
        leaves = ", ".join(
            f"{leaf.name} " + (f"categories {list(leaf.sizes)}" if leaf.sizes else f"{leaf.shape}")
            for leaf in self._own_leaves
        )
        actions = f"{self.num_actions} {'masked ' * self.masked}actions from {self.action_start}"
        actions = str(self.action_vector or actions)
        return "; ".join(
            filter(None, [self.game, leaves, actions, "two players" * self.two_player])
        )

"""What an agent knows about its environment. It is saved with the agent, as JSON."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from muzero_tf.envs.actions import ActionVector, Part
from muzero_tf.envs.spaces import MOST_ENTRIES, Leaf, Observation, leaves_of, read_array
from muzero_tf.envs.symmetry import Symmetry
from muzero_tf.errors import UserError
from muzero_tf.networks.grids import halvings

_LEAST_CAMERA_SIDE = 20
MOST_PLAYERS = 256


def player_leaf(players: int) -> Leaf:
    """What is added to the observations of OpenSpiel."""
    return Leaf(("to_play",), (), "int32", sizes=(max(players, 2),), starts=(0,))


@dataclasses.dataclass(frozen=True)
class EnvSpec:
    """The spaces and conventions of an environment.

    Attributes:
        leaves: the arrays of an observation.
        num_actions: the size of the mask. That is the size of a Discrete action space, or the
            categories of all entries of a masked vector. Else 1.
        action_start: its first action. Agents count from 0.
        masked: whether the environment says which actions are legal.
        players: how many there are. With several, it reports `info["to_play"]`.
        game: for OpenSpiel, the game's name and changed parameters. The last leaf is then the
            player to move, which many of its observation tensors leave out.
        random_game_length: for a game, the mean number of moves in random play.
        largest_return: for a game, the largest size of a return in random play.
        action_vector: the action space, if it is not Discrete.
        symmetries: those that a run with `--symmetries` trains with.
        vector_size: the copies in the environment, if it is a `VectorEnv`.
        one_copy: whether only one copy may be in use at a time.
        keeps_normalizers: whether wrappers with running statistics stay on, as in the first runs.
        time_limit: the steps after which the environment is declared to cut an episode, or 0.
        logs_digest: a hash of the dataset that the run began with, if it had one.
        from_columns: whether a table's columns made the spaces, for want of an environment.
        competitive: whether its players' returns have a fixed sum.
        even_share: each player's part of that sum, if they draw.
        unsearchable: why a search cannot play this game honestly, if it cannot.
    """

    leaves: tuple[Leaf, ...]
    num_actions: int
    action_start: int = 0
    masked: bool = False
    players: int = 1
    game: str = ""
    random_game_length: float = dataclasses.field(default=0.0, compare=False)
    largest_return: float = dataclasses.field(default=0.0, compare=False)
    action_vector: ActionVector | None = None
    symmetries: tuple[Symmetry, ...] = dataclasses.field(default=(), compare=False)
    vector_size: int = dataclasses.field(default=0, compare=False)
    one_copy: bool = dataclasses.field(default=False, compare=False)
    keeps_normalizers: bool = dataclasses.field(default=False, compare=False)
    time_limit: int = dataclasses.field(default=0, compare=False)
    logs_digest: str = dataclasses.field(default="", compare=False)
    from_columns: bool = dataclasses.field(default=False, compare=False)
    competitive: bool = dataclasses.field(default=True, compare=False)
    even_share: float = dataclasses.field(default=0.0, compare=False)
    unsearchable: str = dataclasses.field(default="", compare=False)

    @classmethod
    def of(cls, observations: Any, actions: Any, masked: bool, players: int) -> Self:
        """From an observation space and an action space. Raises `UserError` for unusable ones."""
        vector = None if isinstance(actions, spaces.Discrete) else ActionVector.of(actions)
        leaves = tuple(leaves_of(observations))
        inputs = sum(leaf.input_size for leaf in leaves)
        choices = sum(vector.sizes) if vector else int(actions.n)
        for count, what in ((inputs, "an observation has"), (choices, "the actions have")):
            if count > MOST_ENTRIES:
                raise UserError(
                    f"{what} {count:,} entries, counting each category as one, and the limit is "
                    f"{MOST_ENTRIES:,}. Use a Box for a quantity, or a MultiDiscrete for parts"
                )
        if vector is None:
            return cls(leaves, int(actions.n), int(actions.start), masked, players)
        if masked and not vector.sizes:
            raise UserError(f"an action mask needs actions that are categories, not {actions}")
        size = sum(vector.sizes) if masked else 1
        return cls(leaves, size, masked=masked, players=players, action_vector=vector)

    @property
    def multiplayer(self) -> bool:
        """Whether it is a game for two or more."""
        return self.players > 1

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

    def decode_actions(self, actions: np.ndarray) -> Any:
        """The same for a batch: every array has a leading axis."""
        if self.action_vector:
            return self.action_vector.decode(actions)
        return actions.astype(np.int64) + self.action_start

    def encode_actions(self, actions: Any, count: int) -> np.ndarray:
        """The inverse of `decode_actions`. Raises `UserError` for what is not in the space."""
        if self.action_vector:
            return self.action_vector.encode(actions, count)
        given = read_array(actions, (), (count,), "action")
        index = given.astype(float) - self.action_start
        if len(
            steps := np.flatnonzero((index < 0) | (index >= self.num_actions) | (index % 1 > 0))
        ):
            step = steps[0]
            raise UserError(
                f"action is {given[step]} at step {step}, which is outside its space, the whole "
                f"numbers from {self.action_start} to {self.action_start + self.num_actions - 1}"
            )
        return index.astype(np.int32)

    def allows(self, legal: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """`[N]` whether `[N, A]` masks allow an agent's `[N, ...]` actions."""
        rows = np.arange(len(legal))
        if not self.action_vector:
            return legal[rows, actions]
        if not self.masked:
            return np.ones(len(legal), bool)
        entries = enumerate(self.action_vector.by_entry(legal))
        return np.all([mask[rows, actions[:, i].astype(int)] for i, mask in entries], axis=0)

    def random_legal_action(self, rng: np.random.Generator, legal: np.ndarray) -> Any:
        """Any action that an `[A]` mask allows."""
        if self.action_vector:
            return self.action_vector.draw(rng, (), legal if self.masked else None)
        if not self.masked:
            return int(rng.integers(self.num_actions))
        allowed = np.flatnonzero(legal)
        return int(allowed[rng.integers(len(allowed))])

    @property
    def noise_size(self) -> int:
        """How many uniform numbers the draw of one action takes."""
        if (vector := self.action_vector) is None:
            return self.num_actions
        return len(vector.sizes) * max(vector.sizes, default=0) + vector.quantities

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
        board = (self.multiplayer or self.game) and not self.unsearchable
        return any(len(x.shape) > 2 and x.grid and (board or not x.is_table) for x in self.leaves)

    @property
    def picture_side(self) -> int:
        """The shorter side of its largest image, if that is of bytes and is no game's. Else 0."""
        is_picture = self._pictures and self.has_image and not self.game
        return min(self.grid) if self.grid and is_picture else 0

    @property
    def shows_single_frames(self) -> bool:
        """Whether it looks like a camera's view of one moment, which shows no motion."""
        return self.picture_side >= _LEAST_CAMERA_SIDE and all(
            x.shape[0 if x.channels_first else -1] in (1, 3) and not x.is_stack
            for x in self._pictures
        )

    @property
    def _pictures(self) -> list[Leaf]:
        return [x for x in self.leaves if x.grid == self.grid and x.dtype == "uint8"]

    @property
    def input_size(self) -> int:
        """The entries of an observation, counting each category as one."""
        return sum(leaf.input_size for leaf in self.leaves)

    @property
    def is_downsampled(self) -> bool:
        """Whether a residual network shrinks that image."""
        return self.grid is not None and halvings(self.grid) > 0

    def encode(
        self, observation: Any, to_play: Any = 0, batch: tuple[int, ...] = ()
    ) -> Observation:
        """Copies an observation, or a batch with these leading axes, into one array per leaf."""
        own = [leaf.encode(observation, batch) for leaf in self.own_leaves]
        return (*own, np.full(batch, to_play, np.int32)) if self.game else tuple(own)

    @functools.cached_property
    def own_leaves(self) -> tuple[Leaf, ...]:
        """Those of the observation space, without the player that is added for a game."""
        return self.leaves[:-1] if self.game else self.leaves

    def encode_mask(self, mask: Any, batch: tuple[int, ...] = ()) -> np.ndarray:
        """Copies live states' 0/1 masks into `[*batch, A]` booleans."""
        vector = self.action_vector
        try:
            given = np.asarray(mask)
        except ValueError:  # It is ragged.
            given = np.array(mask, object)
        if given.shape != (*batch, self.num_actions) or not _is_binary(given):
            each = "categories of all entries, in one flat array" if vector else "actions"
            raise UserError(
                f"the action mask must hold a 0 or a 1 for each of the {self.num_actions} {each}, "
                + (f"in each of {batch[0]} rows, " if batch else "")
                + f"not a list of action ids; it is {np.array2string(given, threshold=20)}"
            )
        legal = given.astype(bool)
        for i, entry in enumerate(vector.by_entry(legal) if vector and self.masked else [legal]):
            if not (entry.any(axis=-1).all() if batch else np.count_nonzero(entry)):
                what = f"nothing for entry {i} of the action" if vector else "no action"
                raise UserError(f"the action mask allows {what}, though the episode has not ended")
        return legal

    def require(self, trained_on: "EnvSpec", name: str) -> None:
        """Raises unless this environment, called `name`, fits an agent made for `trained_on`."""
        if self == trained_on:
            return
        ours, theirs = ({x.name: x for x in each.leaves} for each in (self, trained_on))
        unfit = [key for key in theirs | ours if ours.get(key) != theirs.get(key)]
        acting = ("action_start", "action_vector", *["num_actions"] * (not self.action_vector))
        unfit += ["the actions"] * any(getattr(self, x) != getattr(trained_on, x) for x in acting)
        unfit += ["the action mask"] * (self.masked != trained_on.masked)
        raise UserError(
            f"--env={name} does not have the spaces that the run was made for. They differ in "
            f"{' and '.join(unfit) or 'their order or their players'}.\n"
            f"  The run: {trained_on}\n  This environment: {self}"
        )

    def as_played_by(self, agent: "EnvSpec", name: str) -> "EnvSpec":
        """The agent's spec, for this environment. Masks of Discrete actions may come or go."""
        fitted = agent if agent.action_vector else dataclasses.replace(agent, masked=self.masked)
        if not agent.from_columns:  # Otherwise its entries are found by their names.
            self.require(fitted, name)
        return dataclasses.replace(fitted, time_limit=self.time_limit)

    def to_json(self) -> dict[str, Any]:
        """The fields as plain data."""
        return dataclasses.asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """The inverse of `to_json`, after a trip through a JSON file."""

        def frozen(fields: Mapping[str, Any]) -> dict[str, Any]:
            return {name: _tuples(value) for name, value in fields.items()}

        leaves = tuple(Leaf(**frozen(leaf)) for leaf in data["leaves"])
        vector = ActionVector(**frozen(fields)) if (fields := data.get("action_vector")) else None
        if vector:
            vector = dataclasses.replace(vector, nested=tuple(Part(*x) for x in vector.nested))
        symmetries = tuple(Symmetry(**frozen(each)) for each in data.get("symmetries", ()))
        return cls(**{**data, "leaves": leaves, "action_vector": vector, "symmetries": symmetries})

    def __str__(self) -> str:
        leaves = ", ".join(
            f"{leaf.name} " + (f"categories {list(leaf.sizes)}" if leaf.sizes else f"{leaf.shape}")
            for leaf in self.own_leaves
        )
        actions = f"{self.num_actions} {'masked ' * self.masked}actions from {self.action_start}"
        if self.action_vector:
            actions = f"{'masked ' * self.masked}{self.action_vector}"
        return "; ".join(
            filter(None, [self.game, leaves, actions, f"{self.players} players" * self.multiplayer])
        )


def _is_binary(values: np.ndarray) -> bool:
    kind = values.dtype.kind
    return kind == "b" or (kind in "iuf" and bool(((values == 0) | (values == 1)).all()))


def _tuples(value: Any) -> Any:
    """JSON has only lists."""
    return tuple(map(_tuples, value)) if isinstance(value, list | tuple) else value

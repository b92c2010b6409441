"""One Gymnasium environment, held to the conventions on ends, players and legal actions."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import gymnasium
import numpy as np

from muzero_tf import seeding
from muzero_tf.envs import rounding
from muzero_tf.envs.adapters import by_column, old_gym, pettingzoo, vector_env
from muzero_tf.envs.adapters.openspiel import OpenSpielEnv, pass_on_warning, traits
from muzero_tf.envs.hangs import watchdog
from muzero_tf.envs.info_metrics import Tally
from muzero_tf.envs.normalizers import without_normalizers
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spaces import Observation
from muzero_tf.envs.spec import MOST_PLAYERS, EnvSpec, player_leaf
from muzero_tf.errors import EnvironmentCrash, EnvironmentHang, NonFiniteError, UserError

_CALLS = ("reset", "step", "clone")
_FLOAT32_MAX = float(np.finfo(np.float32).max)


class TimeStep(NamedTuple):
    """A state, and the step that led to it. In a batch, every array gains a leading axis.

    Attributes:
        observation: one array per leaf.
        legal_actions: `[A]` booleans, all true where there is no mask.
        to_play: who moves next, counted from 0.
        reward: paid to the player who just moved; 0 after a reset.
        terminated: whether the episode ended for good.
        truncated: whether a time limit ended it. Termination wins, so never both.
        figures: `[K]` the episode's `--info_metrics` so far. NaN until `info` has had the key.
        player_rewards: in a game for several, `[players]` what the step paid to each.
    """

    observation: Observation
    legal_actions: np.ndarray
    to_play: Any
    reward: Any
    terminated: Any
    truncated: Any
    figures: Any = ()
    player_rewards: Any = ()

    @property
    def done(self) -> Any:
        """Whether the episode is over, in either way."""
        return self.terminated | self.truncated

    def key(self) -> bytes:
        """Equal for states that look alike to their movers."""
        return b"".join(part.tobytes() for part in (*self.observation, self.legal_actions))


class Environment:
    """Copies and checks all that the user's environment returns.

    Attributes:
        name: as in `--env`.
        env: the Gymnasium environment.
        spec: its spaces and conventions.
        latest: the time step that it is at.
        observed: its observation, as the environment gave it.
        info: what came with that.
        steps: those of this episode so far.
        paid_at: the episode's last step that had a reward, or 0.
        left_out: the names of the normalising wrappers that were taken off.
    """

    def __init__(self, source: EnvSource, spec: EnvSpec | None = None) -> None:
        """Makes the environment. Without `spec`, resets it once to learn its conventions."""
        self.name = source.name
        self._opening_moves = source.opening_moves
        self._repeats, self._step_limit = source.action_repeat, source.max_episode_steps
        self.steps = self._to_play = self.paid_at = self._last_step = 0
        self._tally = self._blank_tally = Tally.blank(source.info_metrics)
        self.env = self._call("make", source.make)
        self.left_out: list[str] = []
        self._is_closed, self._is_discovering = False, spec is None
        try:
            if not source.keeps_normalizers:
                self.env, self.left_out = without_normalizers(self.env)
            self.env = adapted(self.env)
            if not isinstance(self.env, gymnasium.Env):
                raise UserError(f"{self.name} gave {self.env!r}, which is not a gymnasium.Env.")
            if spec and spec.from_columns:
                self.env = by_column.ByColumn(self.env, spec)
            self._has_mask_method = self.env.has_wrapper_attr("action_masks")
            self.spec = spec or self._discover_spec()
            self._check_pace(source)
        except BaseException:
            with contextlib.suppress(Exception, EnvironmentHang):  # The first failure must show.
                self.close()
            raise
        self._all_legal = np.ones(self.spec.num_actions, bool)
        self._rounding: dict[int, rounding.Rounding | None] = {
            i: None for i, leaf in enumerate(self.spec.leaves) if leaf.origin
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def reset(self, seed: int) -> TimeStep:
        """Starts an episode. Its random opening moves, if any, are no part of it."""
        moves = 0
        if self._opening_moves.stop > 1:
            rng = seeding.stream(seed, "opening")
            moves = int(rng.choice(self._opening_moves))
        while True:
            self.steps = self._to_play = self.paid_at = self._last_step = 0
            self._tally = self._blank_tally
            state = self._receive(*self._reset(seed))
            while self.steps < moves and not state.done:
                state = self.step(self.random_action(rng))
            if not state.done:
                return state._replace(reward=0.0)
            moves = self.steps - 1  # That opening ended the game. Try a shorter one.

    def random_action(self, rng: np.random.Generator) -> Any:
        """Any legal action."""
        return self.spec.random_legal_action(rng, self.latest.legal_actions)

    def step(self, action: Any, exactly: Any = None) -> TimeStep:
        """Takes an agent's action, which counts from 0. A repeat ends early if it is illegal.

        `exactly` is the member of the space that it was encoded from, if there is one.
        """
        self.steps += 1
        state = self._step_once(action, exactly)
        for _ in range(1, self._repeats):
            legal = self.spec.allows(state.legal_actions[None], np.asarray(action)[None])[0]
            if state.done or not legal:
                break
            after = self._step_once(action, exactly)
            self.latest = state = after._replace(reward=state.reward + after.reward)
        if state.reward:
            self.paid_at = self.steps
        if self.steps in (self._step_limit, self._last_step) and not state.terminated:
            self.latest = state = state._replace(truncated=True)
        return state

    def cut_after_next_step(self) -> None:
        """Ends this episode there, as a time limit would."""
        self._last_step = self.steps + 1

    def close(self) -> None:
        """Releases what the environment holds."""
        if not self._is_closed:
            self._is_closed = True
            watchdog.current().call(self.name, "close", self.env.close)

    def call(self, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Runs the user's code, and names the environment if that fails or hangs."""
        name = getattr(method, "__name__", "")
        return self._call(name if name in _CALLS else "query", method, *args, **kwargs)

    def _call(self, what: str, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return watchdog.current().call(self.name, what, self._explained, method, args, kwargs)

    def _explained(self, method: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Any:
        try:
            return method(*args, **kwargs)
        except UserError:
            raise
        except gymnasium.error.DependencyNotInstalled as error:
            raise UserError(f"{self.name}: {error}") from None
        except (Exception, SystemExit) as error:  # An exit with status 0 would pass for success.
            if isinstance(error, TypeError) and not error.__traceback__.tb_next:  # type: ignore[union-attr]
                # The call itself did not fit, and none of the user's code ran.
                raise UserError(
                    f"{self.name}: {error}. An environment is made without arguments other than "
                    "--env_kwargs, and has the methods reset(seed=..., options=...), step(action) "
                    "and, if at all, action_masks()."
                ) from None
            raise EnvironmentCrash(f"{self.name} raised {error!r}") from error

    def _check_pace(self, source: EnvSource) -> None:
        if source.has_own_pace and self.spec.vector_size:
            raise UserError(
                f"{self.name} is a VectorEnv, whose copies step together. Wrap each copy, in place "
                "of --action_repeat and --max_episode_steps."
            )
        if self._repeats > 1 and (self.spec.multiplayer or self.spec.game):
            raise UserError(f"--action_repeat does not suit {self.name}, which is played in turns.")

    def _step_once(self, action: Any, exactly: Any) -> TimeStep:
        member = self.spec.decode_action(action) if exactly is None else exactly
        result = self._call("step", self.env.step, member)
        if not isinstance(result, tuple) or len(result) != 5:
            raise UserError(
                f"{self.name}: step must return observation, reward, terminated, truncated, info."
            )
        observation, reward, terminated, truncated, info = result
        return self._receive(observation, info, reward, bool(terminated), bool(truncated))

    def _reset(self, seed: int) -> tuple[Any, Mapping[str, Any]]:
        result = self._call("reset", self.env.reset, seed=seed)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)):
            raise UserError(f"{self.name}: reset must return (observation, info).")
        return result

    def _discover_spec(self) -> EnvSpec:
        self._spec_of_spaces()  # A space that cannot work is named before anything is run.
        observation, info = self._reset(0)
        players = self.env.metadata.get("players", 2) if "to_play" in info else 1
        if players not in range(1, MOST_PLAYERS + 1):
            raise UserError(f'{self.name}: metadata["players"] must be from 2 to {MOST_PLAYERS}.')
        spec = self._spec_of_spaces(self._find_mask(observation, info) is not None, players)
        if isinstance(inner := self.env.unwrapped, vector_env.OneCopy):
            if spec.multiplayer:
                raise UserError(
                    f"{self.name}: a game for several cannot be a VectorEnv. Give one game."
                )
            return dataclasses.replace(spec, vector_size=inner.lockstep.size)
        if not isinstance(inner, OpenSpielEnv):
            return spec
        pass_on_warning(str(inner.game))
        leaves = [dataclasses.replace(x, channels_first=len(x.shape) == 3) for x in spec.leaves]
        leaves.append(player_leaf(players))
        return dataclasses.replace(spec, leaves=tuple(leaves), **traits(inner.game))

    def _spec_of_spaces(self, masked: bool = False, players: int = 1) -> EnvSpec:
        """The spec, given the conventions that only playing shows."""
        declared = (getattr(self.env, f"{name}_space", None) for name in ("observation", "action"))
        try:
            return EnvSpec.of(next(declared), next(declared), masked, players)
        except UserError as error:
            raise UserError(f"{self.name}: {error}.") from None

    def _find_mask(self, observation: Any, info: Mapping[str, Any]) -> Any:
        if "action_mask" in info:
            return info["action_mask"]
        if self._has_mask_method:
            return self.call(self.env.get_wrapper_attr("action_masks"))
        return mask_in(observation)

    def _receive(
        self,
        observation: Any,
        info: Mapping[str, Any],
        reward: Any = 0.0,
        terminated: bool = False,
        truncated: bool = False,
    ) -> TimeStep:
        try:
            legal, mover = self._all_legal, self._to_play
            if not terminated and self._may_have_turns_or_masks(observation, info):
                legal = self._read_mask(observation, info, truncated)
                self._to_play = self._read_player(info)
            encoded = self.spec.encode(observation, self._to_play)
            if self._rounding:
                self._rounding = {
                    i: rounding.checked(self.spec.leaves[i], observation, encoded[i], last)
                    for i, last in self._rounding.items()
                }
            reward = _read_reward(reward)
            pay = self._read_pay(info, reward, mover) if self.spec.players > 1 else ()
            if self.steps and self._tally.metrics:
                self._tally = self._tally.after(info)
        except UserError as error:
            when = f"step {self.steps} of an episode" if self.steps else "reset"
            raise type(error)(f"Environment {self.name}, at {when}: {error}.") from None
        self.observed, self.info = observation, info
        ends = terminated, truncated and not terminated
        extras = self._tally.figures, pay
        self.latest = TimeStep(encoded, legal, self._to_play, reward, *ends, *extras)
        return self.latest

    def _may_have_turns_or_masks(self, observation: Any, info: Mapping[str, Any]) -> bool:
        """False for most steps of most environments, which then skip reading either."""
        expected = self.spec.masked or self.spec.multiplayer or self._has_mask_method
        return bool(expected or info or type(observation) is not np.ndarray)

    def _read_mask(self, observation: Any, info: Mapping[str, Any], truncated: bool) -> np.ndarray:
        mask = self._find_mask(observation, info)
        if truncated and not np.any(mask):
            return self._all_legal  # Nobody acts here, so the environment may leave it out.
        if (mask is not None) != self.spec.masked:
            raise UserError("it gives an action mask only sometimes; give one at reset and at step")
        return self._all_legal if mask is None else self.spec.encode_mask(mask)

    def _read_player(self, info: Mapping[str, Any]) -> int:
        if ("to_play" in info) != self.spec.multiplayer:
            raise UserError('it gives info["to_play"] only sometimes; give it at reset and at step')
        player = info.get("to_play", 0)
        if player not in range(self.spec.players):
            if not (self._is_discovering and player in range(MOST_PLAYERS)):
                raise UserError(
                    f'info["to_play"] must be from 0 to {self.spec.players - 1}, not {player!r}. '
                    'If there are more players, say how many in metadata["players"]'
                )
            self.spec = dataclasses.replace(self.spec, players=int(player) + 1)
        return int(player)

    def _read_pay(self, info: Mapping[str, Any], reward: float, mover: int) -> list[float]:
        """Unless `info` says, the mover is paid. With two players, the other loses as much."""
        spec, given = self.spec, info.get("player_rewards") if self.steps else None
        if given is None:
            others = -reward if spec.players == 2 else 0.0
            return [reward if seat == mover else others for seat in range(spec.players)]
        pay = list(map(_read_reward, given)) if isinstance(given, list | tuple | np.ndarray) else []
        if self._is_discovering and spec.players < len(pay):
            self.spec = spec = dataclasses.replace(spec, players=len(pay))
        if len(pay) != spec.players:
            raise UserError(
                f'info["player_rewards"] must be a list with a number for each player, not {given}.'
                f' There seem to be {spec.players} or more, since info["to_play"] counts from 0'
            )
        if abs(pay[mover] - reward) > 1e-6 * (1 + abs(reward)):
            raise UserError(f'the reward, {reward}, must be the mover\'s in info["player_rewards"]')
        if not (spec.unsearchable or self._is_discovering) and abs(sum(pay)) > 1e-6 * (
            1 + abs(reward)
        ):
            raise UserError(
                f"a move paid {pay}, though the game had seemed to be zero-sum. If that is meant, "
                'put "zero_sum": False in its metadata'
            )
        return pay


def adapted(env: Any) -> Any:
    """An environment of Gym or of PettingZoo, or a vector's first copy, as one of Gymnasium."""
    return vector_env.adapted(pettingzoo.adapted(old_gym.adapted(env)))


def mask_in(observation: Any) -> Any:
    """The `action_mask` entry of a Dict observation, or None."""
    return observation.get("action_mask") if isinstance(observation, Mapping) else None


def _read_reward(reward: Any) -> float:
    try:
        number = float(reward.item() if isinstance(reward, np.ndarray) else reward)
    except (TypeError, ValueError):
        raise UserError(f"the reward must be one number, not {reward!r}") from None
    if math.isnan(number) or abs(number) > _FLOAT32_MAX:
        raise NonFiniteError(f"the reward is {number}; it must not be NaN or infinite")
    return number

"""PettingZoo's games as Gymnasium environments. This file is never the first to import it."""

import sys
from typing import Any

import gymnasium

from muzero_tf.errors import UserError

_OPEN_GAMES = ("chess", "connect_four", "go", "tictactoe")  # Its other classics deal cards.


class AecAdapter(gymnasium.Env):
    """Each step is the move of `agent_selection`, and shows the next mover's own observation."""

    def __init__(self, game: Any) -> None:
        self.adapted, agents = game, game.possible_agents
        modes = game.metadata.get("render_modes", ())
        self.metadata = {**game.metadata, "render_modes": [x for x in modes if x != "human"]}
        self.metadata["pays_the_mover"] = True  # It says what each player gets.
        self.metadata["players"], self._seats = len(agents), list(agents)
        package, family, name, *_ = *type(game.unwrapped).__module__.split("."), "", ""
        if (package, family) == ("pettingzoo", "classic"):
            self.metadata["fully_observed"] = name in _OPEN_GAMES
        # Where two take turns, the end for one is the end for both.
        self._is_duel = len(agents) == 2 and not self.metadata.get("is_parallelizable")
        self.observation_space = game.observation_space(agents[0])
        self.action_space = game.action_space(agents[0])
        self._sets_rewards = False
        if hasattr(game.unwrapped, "symmetries"):
            self.symmetries = game.unwrapped.symmetries

    @property
    def to_play(self) -> int:
        """0 for the first of `possible_agents`."""
        return self._seats.index(self.adapted.agent_selection)

    @property
    def render_mode(self) -> str | None:  # type: ignore[override]
        """The game's own."""
        return getattr(self.adapted.unwrapped, "render_mode", None)

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        self.adapted.unwrapped.render_mode = mode

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Starts a game."""
        self.adapted.reset(seed=seed, options=options)
        return self._observe()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Makes a move. The game goes on without the players for whom it is over."""
        game, mover = self.adapted, self.adapted.agent_selection
        owed = dict(getattr(game, "_cumulative_rewards", {}))
        game.step(action)
        rewards = self._rewards(mover, owed)
        pay = [rewards.get(agent, 0) for agent in self._seats]
        ended = [game.terminations[x] or game.truncations[x] for x in game.agents]
        over = any(ended) if self._is_duel else all(ended)
        terminated = over and (any if self._is_duel else all)(game.terminations.values())
        while not over and any(
            x[game.agent_selection] for x in (game.terminations, game.truncations)
        ):
            game.step(None)
        observation, info = self._observe()
        info |= {"player_rewards": pay} if len(pay) > 1 else {}
        return observation, pay[self._seats.index(mover)], terminated, over, info

    def awaited_observation(self) -> Any:
        """That of the player to move, or None before a reset and after the end."""
        game = self.adapted  # Before a reset, PettingZoo's own wrapper hides these attributes.
        if not hasattr(game, "agent_selection") or not game.agents:
            return None
        over = any(game.terminations.values()) or any(game.truncations.values())
        return None if over else self._observe()[0]

    def render(self) -> Any:
        """Draws in `render_mode`."""
        return self.adapted.render() if self.render_mode else None

    def close(self) -> None:
        """Closes the game."""
        self.adapted.close()

    def _rewards(self, mover: Any, owed: dict[Any, float]) -> dict[Any, float]:
        """A move's pay: `rewards`, or what `last()` has gained in a game that never sets those."""
        rewards = getattr(self.adapted, "rewards", None) or {mover: 0}
        self._sets_rewards |= any(rewards.values())
        if self._sets_rewards or not owed:
            return rewards
        # The mover has been shown what it was owed, so its account starts again.
        owed = owed | {mover: 0}
        return {agent: now - owed[agent] for agent, now in self.adapted._cumulative_rewards.items()}

    def _observe(self) -> tuple[Any, dict[str, Any]]:
        agent = self.adapted.agent_selection
        turn = {"to_play": self.to_play} if len(self._seats) > 1 else {}
        return self.adapted.observe(agent), self.adapted.infos[agent] | turn


def adapted(env: Any) -> Any:
    """An `AECEnv` or a `ParallelEnv` as a `gymnasium.Env`, if it can be. Others are unchanged."""
    pettingzoo = sys.modules.get("pettingzoo")
    if pettingzoo is None or not isinstance(env, pettingzoo.AECEnv | pettingzoo.ParallelEnv):
        return env
    spaces = [(env.observation_space(x), env.action_space(x)) for x in env.possible_agents]
    if any(each != spaces[0] for each in spaces):
        raise UserError(
            f"{_name(env)} is not supported, because its players have different spaces, and all "
            "share one policy. Pad them to one size, and mask the actions that a player lacks."
        )
    if isinstance(env, pettingzoo.ParallelEnv):
        from pettingzoo.utils.conversions import parallel_to_aec

        env = parallel_to_aec(env)
    return AecAdapter(env)


def _name(env: Any) -> str:
    return f"The PettingZoo game {type(env.unwrapped).__name__}"

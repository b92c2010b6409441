"""PettingZoo's turn-based games as Gymnasium environments. This file never imports the package."""

import sys
from typing import Any

import gymnasium

from muzero_tf.errors import UserError

_SUPPORTED = "Self-play takes turn-based, zero-sum games for two."


class AecAdapter(gymnasium.Env):
    """Each step is the move of `agent_selection`, and shows the next mover's own observation."""

    def __init__(self, game: Any) -> None:
        self.adapted, agents = game, game.possible_agents
        modes = game.metadata.get("render_modes", ())
        self.metadata = {**game.metadata, "render_modes": [x for x in modes if x != "human"]}
        self.metadata["pays_the_mover"] = True  # It says what each player gets.
        self.observation_space = game.observation_space(agents[0])
        self.action_space = game.action_space(agents[0])
        self._sets_rewards = False
        if hasattr(game.unwrapped, "symmetries"):
            self.symmetries = game.unwrapped.symmetries

    @property
    def to_play(self) -> int:
        """0 for the first of `possible_agents`."""
        return self.adapted.unwrapped.possible_agents.index(self.adapted.agent_selection)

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
        """Makes a move. The game is over as soon as it is for either player."""
        game, mover = self.adapted, self.adapted.agent_selection
        owed = dict(getattr(game, "_cumulative_rewards", {}))
        game.step(action)
        rewards = self._rewards(mover, owed)
        if len(rewards) == 2 and abs(sum(rewards.values())) > 1e-6 * (1 + abs(rewards[mover])):
            raise UserError(
                f"{_name(game)} is not supported, because it is not zero-sum: a move paid "
                f"{dict(rewards)}. One player must lose what the other wins, and "
                "step() must put that move's pay for both in self.rewards."
            )
        ends = any(game.terminations.values()), any(game.truncations.values())
        observation, info = self._observe()
        return observation, rewards[mover], *ends, info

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
        turn = {"to_play": self.to_play} if len(self.adapted.unwrapped.possible_agents) == 2 else {}
        return self.adapted.observe(agent), self.adapted.infos[agent] | turn


def adapted(env: Any) -> Any:
    """An `AECEnv` as a `gymnasium.Env`, or the reason why not. Anything else is left as it is."""
    pettingzoo = sys.modules.get("pettingzoo")
    if pettingzoo is None or not isinstance(env, pettingzoo.AECEnv | pettingzoo.ParallelEnv):
        return env
    agents = env.possible_agents
    spaces = [(env.observation_space(x), env.action_space(x)) for x in agents]
    # PettingZoo's mark of a game whose state changes only once all players have chosen.
    at_once = len(agents) > 1 and env.metadata.get("is_parallelizable")
    for refused, reason in [
        (len(agents) > 2, f"it has {len(agents)} players"),
        (isinstance(env, pettingzoo.ParallelEnv), "its moves are simultaneous, as a ParallelEnv's"),
        (at_once, 'its moves are simultaneous, as metadata["is_parallelizable"] says'),
        (spaces[0] != spaces[-1], "its players have different spaces"),
    ]:
        if refused:
            raise UserError(f"{_name(env)} is not supported, because {reason}. {_SUPPORTED}")
    return AecAdapter(env)


def _name(env: Any) -> str:
    return f"The PettingZoo game {env.metadata.get('name', type(env.unwrapped).__name__)}"

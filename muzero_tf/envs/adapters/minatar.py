"""MinAtar's games, which the `minatar` package does not register by itself."""

from typing import Any

import gymnasium

from muzero_tf.errors import UserError

PREFIX = "MinAtar/"


class FreshStart(gymnasium.Wrapper):
    """Keeps one episode's last action from sticking in the next, so that a seed decides all."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Starts an episode."""
        self.unwrapped.game.last_action = 0  # type: ignore[attr-defined]
        return self.env.reset(seed=seed, options=options)


def register() -> None:
    """Adds the games to Gymnasium's registry, once."""
    try:
        import minatar.gym
    except ModuleNotFoundError:
        raise UserError(
            'MinAtar needs the `minatar` extra: pip install "muzero_tf[minatar]"'
        ) from None
    if f"{PREFIX}Breakout-v1" not in gymnasium.registry:
        minatar.gym.register_envs()

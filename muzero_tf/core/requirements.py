"""What an agent or a flag needs of the environment. Each check raises `UserError`."""

from muzero_tf.core.config import EnvAgentConfig
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.errors import UserError


def one_player(agent: str, spec: EnvSpec) -> None:
    """For an agent without self-play."""
    if spec.multiplayer:
        able = "ppo" if spec.unsearchable else "muzero"
        raise UserError(f"--agent={agent} cannot learn a game for several. Use --agent={able}.")


def searchable(spec: EnvSpec) -> None:
    """For an agent whose search takes the other player's gain for its own loss, and sees all."""
    if spec.unsearchable:
        raise UserError(
            f"MuZero's search cannot play this game, because {spec.unsearchable}. Use --agent=ppo."
        )


def no_history_in_games(config: EnvAgentConfig, spec: EnvSpec) -> None:
    """A loaded agent sees only the states in which it is asked to move."""
    if (config.history or config.belief_size) and (spec.multiplayer or spec.game):
        raise not_in_games("--history" if config.history else "--memory")


def not_in_games(flag: str) -> UserError:
    """The refusal of a flag that shows the past."""
    return UserError(f"{flag} does not work with games: a player is shown only its own turns.")


def image_unless(config: EnvAgentConfig, spec: EnvSpec, **plain_values: object) -> None:
    """Each of these flags needs an image, unless it has its plain value."""
    for name, plain in plain_values.items():
        if spec.grid is None and (value := getattr(config, name)) != plain:
            raise UserError(
                f"--{name}={value} needs an observation with 2 or 3 axes, but this environment "
                f"has {spec}. Use --{name}={plain}."
            )


def shift_within_image(shift: int, spec: EnvSpec) -> None:
    """For `--augment_shift`."""
    if spec.grid and shift >= (side := min(spec.grid)):
        raise UserError(f"--augment_shift must be less than the image's side, {side}.")

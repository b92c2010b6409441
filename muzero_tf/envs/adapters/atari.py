"""Atari games through ale-py's native vector environment, which also does the preprocessing."""

import dataclasses
import difflib
import re
from collections.abc import Iterable
from types import ModuleType
from typing import Any, Self

import gymnasium
import numpy as np

from muzero_tf.errors import UserError

PREFIXES = ("atari/", "ALE/")
UNSEEDED = -1  # In place of a seed: the emulator goes on with its random stream.
_FORM = "atari/pong, atari/pong(size=42,sticky=0.25) or ALE/Pong-v5"


@dataclasses.dataclass(frozen=True)
class Game:
    """A game and its settings. Calling it makes one environment.

    A step lasts 4 frames and shows the maximum of the last two, in grey. An episode starts after
    up to 30 no-ops and a press of FIRE, spans all lives, and is cut at 108,000 frames. Rewards are
    the game's own. Frames are not stacked here, so that replay stores each once.

    Attributes:
        rom: ale-py's name for the game.
        size: the side of a frame.
        sticky: the chance that a frame repeats the action before.
    """

    rom: str
    size: int = 84
    sticky: float = 0.0

    @classmethod
    def named(cls, name: str) -> Self:
        """Reads an `--env`."""
        if match := re.fullmatch(r"ALE/(\w+)-v5", name):
            game = cls(re.sub(r"(?<=.)(?=[A-Z])", "_", match[1]).lower(), sticky=0.25)
        elif match := re.fullmatch(r"atari/(\w+)(?:\((.*)\))?", name):
            try:
                pairs = [part.split("=") for part in (match[2] or "").split(",") if part]
                kinds: Any = {"size": int, "sticky": float}
                game = cls(match[1], **{k.strip(): kinds[k.strip()](v) for k, v in pairs})
            except (KeyError, ValueError):
                match = None
        if not match:
            raise UserError(f"--env={name}: write {_FORM}.{suggestion(name)}")
        if not (8 <= game.size <= 160 and 0 <= game.sticky <= 1):
            raise UserError(f"--env={name}: size must be from 8 to 160, and sticky from 0 to 1.")
        if game.rom not in _ale().roms.get_all_rom_ids():
            raise UserError(f"--env={name}: there is no such game.{suggestion(name, 0)}")
        # The emulator would end the process, for a game that needs two players.
        if not _ale().ALEInterface.isSupportedROM(_ale().roms.get_rom_path(game.rom)):
            raise UserError(f"--env={name}: the emulator has this game's ROM, but cannot play it.")
        return game

    def __call__(self) -> "AtariEnv":
        """One environment."""
        return AtariEnv(self)


def suggestion(name: str, least_likeness: float = 0.75) -> str:
    """A sentence that names the game which `name` resembles, in any spelling. Or nothing."""
    try:
        roms = {rom.replace("_", ""): rom for rom in _ale().roms.get_all_rom_ids()}
    except UserError:
        return ""
    bare = re.sub(r".*[/:]|\(.*|noframeskip|deterministic|-ram|-v\d+$|[\W_]", "", name.lower())
    if not (found := difflib.get_close_matches(bare, roms, 1, least_likeness)):
        return ""
    spelt = f"ALE/{roms[found[0]].title().replace('_', '')}-v5"
    return f" Did you mean {spelt if name.startswith('ALE/') else f'atari/{roms[found[0]]}'}?"


class Emulators:
    """Several emulators of one game, which step together on ale-py's threads."""

    def __init__(self, game: Game, count: int) -> None:
        self._count, self.started = count, False
        self.native: Any = _ale().AtariVectorEnv(
            game.rom,
            count,
            img_height=game.size,
            img_width=game.size,
            repeat_action_probability=game.sticky,
            stack_num=1,
            reward_clipping=False,
        )

    def reset(self, rows: Iterable[int], seeds: Iterable[int]) -> np.ndarray:
        """Starts an episode in each of `rows`, and returns their `[N, 1, size, size]` frames.

        A seed loads the ROM again, which takes many times as long as a reset with `UNSEEDED`.
        """
        rows = list(rows)
        all_seeds, mask = np.zeros(self._count, np.int64), np.zeros(self._count, bool)
        all_seeds[rows], mask[rows] = list(seeds), True
        if self.started:
            frames, _ = self.native.reset(seed=all_seeds[mask], options={"reset_mask": mask})
        else:  # The first reset must be of all.
            frames, _ = self.native.reset(seed=all_seeds)
        self.started = True
        return frames[rows]

    def step(self, rows: Iterable[int], actions: Any) -> tuple[np.ndarray, ...]:
        """Frames, rewards, terminations and truncations of `rows`. The others take a no-op."""
        rows = list(rows)
        all_actions = np.zeros(self._count, np.int64)
        all_actions[rows] = actions
        return tuple(result[rows] for result in self.native.step(all_actions)[:4])

    def close(self) -> None:
        """Frees the emulators now. ale-py reports a leak for any that are left at exit."""
        if self.native is not None:
            self.native.close()
            self.native = None


class AtariEnv(gymnasium.Env):
    """One emulator, as a Gymnasium environment."""

    spec = gymnasium.envs.registration.EnvSpec("Atari", max_episode_steps=108_000 // 4)

    def __init__(self, game: Game) -> None:
        self._emulator = Emulators(game, 1)
        self.observation_space = self._emulator.native.single_observation_space
        self.action_space = self._emulator.native.single_action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Starts a game."""
        super().reset(seed=seed)
        if seed is None:
            seed = UNSEEDED if self._emulator.started else int(self.np_random.integers(2**31 - 1))
        return self._emulator.reset([0], [seed])[0], {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Plays 4 frames."""
        frame, reward, terminated, truncated = (x[0] for x in self._emulator.step([0], [action]))
        return frame, float(reward), bool(terminated), bool(truncated), {}


def _ale() -> ModuleType:
    try:
        import ale_py.roms
    except ModuleNotFoundError:
        raise UserError('Atari needs the `atari` extra: pip install "muzero_tf[atari]"') from None
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    return ale_py

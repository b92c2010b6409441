"""A game of your own for two players, as a Gymnasium environment.

Players take 1 to 3 stones from one of two heaps, and whoever takes the last stone wins. Emptying a
heap earns another turn. From the repository's root:

    python -m muzero_tf.train --env=examples.take_away:TakeAway --max_env_steps=40000 \\
        --run_dir=runs/take_away
    python -m muzero_tf.evaluate --run_dir=runs/take_away --opponent=minimax
    python -m muzero_tf.play --run_dir=runs/take_away
"""

import gymnasium
import numpy as np

HEAPS = 2
LARGEST_HEAP = 9
MOST_TAKEN = 3


class TakeAway(gymnasium.Env):
    """Action `3 * heap + taken - 1` takes `taken` stones from `heap`."""

    # The observation shows the whole state, so a search may step copies of the game.
    metadata = {"render_modes": [], "fully_observed": True}  # noqa: RUF012
    # What the player about to move sees. This game looks the same from both seats.
    observation_space = gymnasium.spaces.MultiDiscrete([LARGEST_HEAP + 1] * HEAPS)
    action_space = gymnasium.spaces.Discrete(HEAPS * MOST_TAKEN)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.heaps = self.np_random.integers(4, LARGEST_HEAP + 1, size=HEAPS)
        self.player = 0
        return self.heaps, self._info()

    def step(self, action):
        heap, extra = divmod(action, MOST_TAKEN)
        self.heaps[heap] -= 1 + extra
        won = not self.heaps.any()
        if self.heaps[heap] > 0:
            self.player = 1 - self.player
        # The reward belongs to the player who has just moved.
        return self.heaps, float(won), won, False, self._info()

    def render(self):
        first, second = (" o" * stones for stones in self.heaps)
        return f"Moves 0, 1, 2 take 1, 2, 3 of:{first}\nMoves 3, 4, 5 take 1, 2, 3 of:{second}"

    def _info(self):
        mask = np.arange(MOST_TAKEN) < self.heaps[:, None]
        return {"to_play": self.player, "action_mask": mask.ravel()}

"""Whether a deep search counts on luck, in a task whose true values are known.

    python -m benchmarks.gamble

Each seed trains the default agent with a discount of 1, and plans from the start with 128
simulations and no depth limit.
"""

import argparse
import tempfile

import gymnasium
import numpy as np

import muzero_tf


class Gamble(gymnasium.Env):
    """Action 0 takes 0.5. Action 1 rolls a die and shows it, and is worth 0.3.

    After the roll, action 1 bets: it wins 2 on a five or a six, and otherwise loses 2. Action 0
    folds, for -0.55. A model without chance sees bets mostly after good rolls, and overrates them.
    """

    metadata = {"render_modes": [], "fully_observed": True}  # noqa: RUF012
    observation_space = gymnasium.spaces.Discrete(7)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        # Many simulators draw from the global generator, where nothing can see that they do.
        np.random.seed(None if seed is None else seed % 2**32)
        self._face = 0
        return self._face, {}

    def step(self, action):
        if self._face:
            stake = 2.0 if self._face >= 5 else -2.0
            return self._face, stake if action else -0.55, True, False, {}
        if action:
            self._face = np.random.randint(1, 7)
        return self._face, 0.0 if action else 0.5, not action, False, {}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="benchmarks.gamble:Gamble")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args = parser.parse_args()
    for seed in args.seeds:
        with tempfile.TemporaryDirectory() as run_dir:
            muzero_tf.fit(env=args.env, discount=1, seed=seed, run_dir=run_dir, quiet=True)
            take, roll = muzero_tf.load(run_dir, num_simulations=128).plan(0).q_values
        print(f"seed {seed}: {take:.3f} for 0.5, and {roll:.3f} for 0.3", flush=True)

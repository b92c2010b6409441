"""Runs that releases made, with what their agents did. Never regenerate them.

`release_1` is from commit aca9009, and `release_2` from 541c7a8.
"""

import itertools
import json

import numpy as np
import pyspiel

import muzero_tf
from tests import runs

STORED = runs.ROOT / "testdata/runs"
EXPECTED = {
    f"{release}/{name}": expected
    for release in ("release_1", "release_2")
    for name, expected in json.loads((STORED / release / "expected.json").read_text()).items()
}
ENV_RUNS = [name for name in EXPECTED if "env" in EXPECTED[name]]
WITH_AFTERSTATES = {f"release_2/{x}" for x in ("discrete", "masked", "box", "2048", "logs")}


def states(name):
    """Each observation, mask and environment along the stored actions."""
    if (game := EXPECTED[name]["env"]).startswith("openspiel/"):
        state = pyspiel.load_game(game.removeprefix("openspiel/")).new_initial_state()
        draws = itertools.count(1)
        for action in EXPECTED[name]["actions"]:
            while state.is_chance_node():
                outcomes = state.legal_actions()
                state.apply_action(outcomes[next(draws) % len(outcomes)])
            yield state, None, state
            state.apply_action(action)
        return
    env = muzero_tf.make_env(EXPECTED[name]["env"])
    observation, info = env.reset(seed=0)
    for action in EXPECTED[name]["actions"]:
        yield observation, info.get("action_mask"), env
        observation, *_, info = env.step(np.float32(action) if np.ndim(action) else action)

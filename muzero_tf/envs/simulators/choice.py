"""Which kind of simulator an environment gets."""

from muzero_tf.envs.simulators import copies
from muzero_tf.envs.simulators.interface import Simulator
from muzero_tf.envs.simulators.openspiel_states import OpenSpielStates
from muzero_tf.envs.spec import EnvSpec


def make_simulator(spec: EnvSpec) -> Simulator:
    """OpenSpiel's states, or else copies."""
    return OpenSpielStates(spec) if spec.game else copies.Copies()

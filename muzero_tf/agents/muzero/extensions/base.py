"""What extensions build on. It needs TensorFlow, so they reach it through `deferred.base`."""

from muzero_tf import ops, search
from muzero_tf.agents.muzero import loss
from muzero_tf.agents.muzero.loss import Term, Unrolled
from muzero_tf.agents.muzero.mcts import SearchSettings
from muzero_tf.agents.muzero.model import MakeNetwork, Model
from muzero_tf.agents.muzero.networks import Blueprint
from muzero_tf.agents.muzero.targets import Batch, Window
from muzero_tf.compat.keras_paths import number_paths
from muzero_tf.compat.tracing import Compiled, traced
from muzero_tf.core.acting.history import (
    History,
    Tensors,
    blank_history,
    merge_leading_axes,
    network_inputs,
    recall,
    remember,
)
from muzero_tf.core.learning.augmentation import augment
from muzero_tf.core.learning.distillation import Distillation
from muzero_tf.core.learning.scales import Scales
from muzero_tf.envs import features
from muzero_tf.networks import layers
from muzero_tf.networks.custom_layers import CustomTorso, seeded
from muzero_tf.networks.distributions import (
    IMPOSSIBLE,
    Categorical,
    Distribution,
    Gaussian,
    Mixed,
    SquashedGaussian,
    over_vectors,
)
from muzero_tf.networks.moments import RunningMoments
from muzero_tf.ops import hashing, portable
from muzero_tf.search import ModelStep, Result, Root

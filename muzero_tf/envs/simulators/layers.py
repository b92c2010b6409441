"""Takes an environment apart into its wrappers and its core, of whichever library."""

from typing import Any

from muzero_tf.envs.adapters.old_gym import GymAdapter
from muzero_tf.envs.adapters.pettingzoo import AecAdapter


def layers_of(env: Any) -> list[Any]:
    """From the outermost wrapper, through any adapter, to the environment itself."""
    layers = [env]
    while True:
        if isinstance(layers[-1], GymAdapter | AecAdapter):
            layers.append(layers[-1].adapted)
        elif layers[-1].unwrapped is not layers[-1] and "env" in vars(layers[-1]):
            layers.append(layers[-1].env)
        else:
            return layers


def core_of(env: Any) -> Any:
    """The user's own object, under every wrapper and adapter."""
    inner = env.unwrapped
    return inner.adapted.unwrapped if isinstance(inner, GymAdapter | AecAdapter) else inner


def cloning_layer(env: Any) -> Any:
    """The outermost layer that has a `clone()` of its own, or None."""
    return next((layer for layer in layers_of(env) if has_clone(layer)), None)


def has_clone(layer: Any) -> bool:
    """Not by `getattr` on the layer, which some wrappers pass on to what they wrap."""
    return callable(vars(layer).get("clone") or getattr(type(layer), "clone", None))

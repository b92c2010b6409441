"""Derives every random stream of a run from its one seed."""

import zlib

import numpy as np


def stream(seed: int, *path: str | int) -> np.random.Generator:
    """Returns the generator named by `path`, independent of those with another path."""
    key = [zlib.crc32(part.encode()) if isinstance(part, str) else part for part in path]
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def draw_seed(generator: np.random.Generator) -> int:
    """Draws a seed that suits any library, including those that hold it in 32 bits."""
    return int(generator.integers(2**31 - 1))


def draw_stateless_seed(generator: np.random.Generator) -> np.ndarray:
    """Draws the `[2]` seed that TensorFlow's stateless random ops take."""
    return generator.integers(2**31 - 1, size=2, dtype=np.int32)


def greedy_seed() -> np.ndarray:
    """The seed of an agent that does not explore. Only sampled search draws from it."""
    return draw_stateless_seed(stream(0))

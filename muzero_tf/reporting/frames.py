"""What an environment looks like, as a picture. Needs the `video` extra."""

import contextlib
import dataclasses
import functools
import inspect
import re
from typing import Any

import gymnasium
import numpy as np

from muzero_tf.envs.environment import Environment
from muzero_tf.envs.source import EnvSource
from muzero_tf.errors import EnvironmentCrash, UserError

_SMALLEST_SIDE = 240
_FRAMES_PER_SECOND, _TEXT_FRAMES_PER_SECOND = 30, 2
_CELL = 12, 22  # The pixels of one character.
_MODES = ("rgb_array", "rgb_array_list", "ansi", "ansi_list")


def drawing(source: EnvSource, or_own_window: bool = False) -> EnvSource:
    """The source, made with a `render_mode` if its factory takes one and the user's is of no use.

    Some environments prepare to draw only when they are made.
    """
    with contextlib.closing(Environment(source)) as environment:
        env = environment.env
        wanted = (*_MODES, *["human"] * or_own_window)
        mode = next((x for x in wanted if x in env.metadata.get("render_modes", ())), None)
        if env.render_mode in _MODES or not mode or source.is_one_object:
            return source
    with contextlib.suppress(TypeError, ValueError):  # Some callables have no signature.
        inspect.signature(source.make).bind_partial(render_mode=mode)
        remade = dataclasses.replace(source, make=functools.partial(source.make, render_mode=mode))
        with contextlib.suppress(UserError, EnvironmentCrash):  # Its **kwargs may lead nowhere.
            Environment(remade).close()
            return remade
    return source


def frame_of(environment: Environment) -> tuple[Any, float]:
    """A Pillow image, and the frame rate. It shows a picture, else text, else the observation."""
    from PIL import Image

    shown = _rendered(environment)
    if isinstance(shown, str):
        return _typeset(shown), _TEXT_FRAMES_PER_SECOND
    image = Image.fromarray(np.ascontiguousarray(shown, np.uint8)).convert("RGB")
    zoom = max(_SMALLEST_SIDE // max(image.size), 1)
    image = image.resize((zoom * image.width, zoom * image.height), Image.Resampling.NEAREST)
    return image, environment.env.metadata.get("render_fps") or _FRAMES_PER_SECOND


def _rendered(environment: Environment) -> np.ndarray | str:
    inner: Any = environment.env.unwrapped
    modes = inner.metadata.get("render_modes", ())
    if environment.env.render_mode not in _MODES:
        inner.render_mode = next((x for x in _MODES if x in modes), inner.render_mode)
    try:
        with contextlib.suppress(NotImplementedError):
            shown: Any = environment.env.render()
            if str(environment.env.render_mode).endswith("_list"):
                shown = shown[-1] if shown else None
            if isinstance(shown, str):
                return shown
            if shown is not None:
                return _as_bytes(np.asarray(shown))
    except gymnasium.error.DependencyNotInstalled as error:
        needs = 'the `video` extra: pip install "muzero_tf[video]"'
        raise UserError(f"--video or --render needs {needs}\n{error}") from None
    for leaf, values in zip(environment.spec.leaves, environment.latest.observation, strict=True):
        if leaf.grid and leaf.dtype == "uint8" and not leaf.is_stack:
            values = np.atleast_3d(np.moveaxis(values, 0, -1) if leaf.channels_first else values)
            values = values * np.reshape(leaf.scale, ())
            return _as_bytes(values if values.shape[2] == 3 else values.max(axis=2))
    raise UserError(
        '--video or --render needs an environment that can draw itself: list "rgb_array" in its '
        'metadata["render_modes"] and return a picture from render(), or return text.'
    )


def _as_bytes(picture: np.ndarray) -> np.ndarray:
    if picture.ndim == 3 and picture.shape[2] > 4 >= picture.shape[0]:
        picture = np.moveaxis(picture, 0, -1)
    if picture.ndim == 3 and picture.shape[2] == 1:
        picture = picture[..., 0]
    if picture.ndim != 2 and picture.shape[2:] not in ((3,), (4,)):
        raise UserError(f"render() must give a picture, not an array of shape {picture.shape}.")
    return picture * 255 if picture.dtype.kind in "fb" and picture.max() <= 1 + 1e-6 else picture


def _typeset(text: str) -> Any:
    """Each character gets a cell of its own, which keeps a board's columns straight."""
    from PIL import Image, ImageDraw, ImageFont

    lines = re.sub(r"\x1b\[[\d;]*m", "", text).rstrip().splitlines() or [""]
    (width, height), font = _CELL, ImageFont.load_default(size=16)
    size = width * (max(map(len, lines)) + 2), height * (len(lines) + 1)
    image = Image.new("RGB", size, "white")
    draw = ImageDraw.Draw(image)
    for row, line in enumerate(lines):
        for column, character in enumerate(line):
            draw.text((width * (column + 1.5), height * (row + 1)), character, "black", font, "mm")
    return image

"""`tune --space`: the values that a flag may take, and the trials that are drawn from them."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from muzero_tf import seeding
from muzero_tf.config.options import Option, unknown_flag
from muzero_tf.errors import UserError
from muzero_tf.training.setup.settings import Settings

_FORMS = "name=a,b,c for choices, name=low..high for a range, or name=log:low..high"
_RATE_FACTOR = 300  # Without a space, the rate is searched this far to either side.
_HIGHEST_RATE = 1.0


def fits(spaces: Sequence[str], settings: Settings) -> bool:
    """Whether these settings have every flag that is searched."""
    options = settings.run.options() | settings.agent.options()
    return all(_split(space)[0] in options for space in spaces)


def _split(space: str) -> tuple[str, str]:
    name, _, values = space.lstrip("-").partition("=")
    return name.strip(), values.strip()


def draw(spaces: Sequence[str], settings: Settings, trials: int) -> list[dict[str, Any]]:
    """A Latin hypercube: each flag's range is cut into equal parts, and each gets one trial.

    Trials that come out alike are kept once.
    """
    options = settings.run.options() | settings.agent.options()
    if not spaces:
        rate = settings.stored_values()["learning_rate"]
        highest = max(min(rate * _RATE_FACTOR, _HIGHEST_RATE), rate)
        spaces = [f"learning_rate=log:{rate / _RATE_FACTOR}..{highest}"]
    rng, columns = seeding.stream(settings.run.seed, "tune"), {}
    for space in spaces:
        name, values = _split(space)
        if not values:
            raise UserError(f"--space={space}: write {_FORMS}.")
        if name not in options:
            raise UserError(f"--space={space}: {unknown_flag(name, options)}")
        if name in columns or name in ("run_dir", "ray_address"):
            raise UserError(f"--space={space}: --{name} is set for each trial already.")
        value_at = _quantiles(options[name], values)
        # SciPy's sampler would stand for this one line, and it is not a dependency.
        columns[name] = [value_at(share) for share in (rng.permutation(trials) + 0.5) / trials]
    points = dict.fromkeys(zip(*columns.values(), strict=True))
    return [dict(zip(columns, point, strict=True)) for point in points]


def _quantiles(option: Option, values: str) -> Callable[[float], Any]:
    """A function from a share between 0 and 1 to a value."""
    match = re.fullmatch(r"(log:)?(.+?)\.\.(.+)", values)
    if not match or option.kind not in (int, float):
        try:
            choices = [option.parse(text.strip()) for text in values.split(",")]
        except UserError as error:
            raise UserError(f"{error} In --space, write {_FORMS}.") from None
        return lambda share: choices[int(share * len(choices))]
    low, high = (option.convert(text.strip()) for text in match.group(2, 3))
    if low is None or high is None or not (0 if match[1] else -np.inf) < low < high:
        positive = ", and low above 0" * bool(match[1])
        raise UserError(f"--space={option.name}={values} needs low below high{positive}.")
    option.checked(low)
    option.checked(high)

    def value_at(share: float) -> Any:
        value = low * (high / low) ** share if match[1] else low + share * (high - low)
        if option.kind is int:
            return round(value)
        # Three digits read well, unless the range is narrower than that.
        return float(f"{value:.3g}") if high - low > 0.1 * abs(high) else float(f"{value:.8g}")

    return value_at

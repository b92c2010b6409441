"""The errors that end a run. A `UserError` is shown as a message, without a traceback."""

import contextlib
import traceback
from collections.abc import Iterator


class UserError(ValueError):
    """A mistake that the user can mend. The message names the cause and the remedy."""


class NonFiniteError(UserError):
    """An observation, a reward or a loss was NaN or infinite."""


class EnvironmentHang(BaseException):
    """A call to the user's environment was given up. It reaches the user as a `UserError`.

    On its way there it is no `Exception`, so that no retry in the environment swallows it.
    """


class EnvironmentCrash(RuntimeError):
    """The user's environment raised. Its exception, with the traceback, is the cause."""

    def __reduce__(self) -> tuple[type, tuple[str]]:
        """A cause does not cross to another process, so its traceback goes into the message."""
        cause = "".join(traceback.format_exception(self.__cause__)) if self.__cause__ else ""
        return type(self), (f"{self}\n\n{cause}".rstrip(),)


@contextlib.contextmanager
def needing_extra(extra: str, feature: str) -> Iterator[None]:
    """Turns a failed import into a message that says what to install for `feature`."""
    try:
        yield
    except ImportError:
        raise UserError(
            f'{feature} needs the `{extra}` extra: pip install "muzero_tf[{extra}]"'
        ) from None

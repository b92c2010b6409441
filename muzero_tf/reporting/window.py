"""`evaluate --render`: shows an environment in a window. Needs the `video` extra."""

import os
import time

from muzero_tf.envs.environment import Environment
from muzero_tf.errors import UserError, needing_extra
from muzero_tf.reporting import frames

_UNSEEN = ("dummy", "offscreen")  # SDL's drivers for a machine without a screen.


class Window:
    """Shows frames at the environment's own rate. Once the user closes it, it shows no more."""

    def __init__(self, title: str) -> None:
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        with needing_extra("video", "--render"):
            import PIL  # noqa: F401
            import pygame
        self._pygame, self._title = pygame, title
        self._is_open, self._due = True, 0.0
        try:
            pygame.display.init()
            is_seen = pygame.display.get_driver() not in _UNSEEN or "SDL_VIDEODRIVER" in os.environ
        except pygame.error:
            is_seen = False
        if not is_seen:
            self.close()
            raise UserError("--render finds no screen here. Record with --video=play.gif instead.")

    def shoot(self, environment: Environment) -> None:
        """Shows what the environment draws, unless it draws a window of its own."""
        pygame = self._pygame
        if not self._is_open or environment.env.render_mode == "human":
            return
        image, rate = frames.frame_of(environment)
        pygame.display.init()  # Closing an environment may have ended it.
        screen = pygame.display.get_surface()
        if screen is None or screen.get_size() != image.size:
            screen = pygame.display.set_mode(image.size)
            pygame.display.set_caption(self._title)
        screen.blit(pygame.image.frombuffer(image.tobytes(), image.size, "RGB"), (0, 0))
        time.sleep(max(self._due - time.monotonic(), 0))
        self._due = time.monotonic() + 1 / rate
        pygame.display.flip()
        if any(event.type == pygame.QUIT for event in pygame.event.get()):
            self.close()

    def close(self) -> None:
        """Takes the window away."""
        self._is_open = False
        self._pygame.display.quit()

"""Workers on Ray actors."""

from muzero_tf.compat import ray_startup  # noqa: F401  It imports Ray with the right settings.

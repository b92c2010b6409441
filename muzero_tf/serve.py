"""Answers HTTP requests with a run's agent: POST /act, /plan and /predict, and GET /health.

python -m muzero_tf.serve --run_dir=runs/acrobot --port=8000
"""

from typing import Any

from muzero_tf.cli import catalogue, command_line
from muzero_tf.errors import needing_extra
from muzero_tf.inference.budget import within_budget
from muzero_tf.inference.config import ServeConfig
from muzero_tf.inference.snapshot import open_snapshot


def main(flags: dict[str, Any]) -> None:
    """Prints its address once it is ready."""
    config = ServeConfig.parse(flags)
    with needing_extra("serve", "serve"):
        from muzero_tf.inference.serving import app
    app.serve(config, within_budget(open_snapshot(config).keeping(config.limits)))


if __name__ == "__main__":
    command_line.run(main, __doc__, catalogue.SERVE)

"""Scores a run's agent on fresh episodes.

python -m muzero_tf.evaluate --run_dir=runs/acrobot --episodes=100
"""

import json
from typing import Any

from muzero_tf.cli import catalogue, command_line, messages
from muzero_tf.inference.config import EvaluateConfig
from muzero_tf.inference.snapshot import open_agent
from muzero_tf.reporting import console


def main(flags: dict[str, Any]) -> None:
    """Prints the score."""
    config = EvaluateConfig.parse(flags)
    with console.reserving_stdout():
        snapshot = open_agent(config)
        # The checks above answer without TensorFlow.
        from muzero_tf.inference.scoring import scoring

        result = scoring.score(config, snapshot)
    print(json.dumps(result) if config.json else messages.evaluation_lines(result))


if __name__ == "__main__":
    command_line.run(main, __doc__, catalogue.EVALUATE)

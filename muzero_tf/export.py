"""Writes a run's agent as a SavedModel, or as a model for LiteRT or ONNX Runtime.

python -m muzero_tf.export --run_dir=runs/acrobot --output=models/acrobot/1
python -m muzero_tf.export --run_dir=runs/acrobot --format=onnx --output=acrobot.onnx
"""

import json
from typing import Any

from muzero_tf.cli import catalogue, command_line, messages
from muzero_tf.inference.config import ExportConfig
from muzero_tf.inference.snapshot import open_agent
from muzero_tf.reporting import console


def main(flags: dict[str, Any]) -> None:
    """Prints the model's inputs, an example request and the latency."""
    config = ExportConfig.parse(flags)
    with console.reserving_stdout():
        snapshot = open_agent(config)
        # The checks above answer without TensorFlow.
        from muzero_tf.inference.exporting import exporting

        result = exporting.export(config, snapshot)
    print(json.dumps(result) if config.json else messages.export_lines(result))


if __name__ == "__main__":
    command_line.run(main, __doc__, catalogue.EXPORT)

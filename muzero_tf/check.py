"""Plays an environment at random, and says what would go wrong in training.

python -m muzero_tf.check --env=my_module:MyEnv
python -m muzero_tf.check --dataset=logs.csv
"""

import contextlib
import json
import sys
from typing import Any

from muzero_tf.checkup import logs, report
from muzero_tf.checkup.config import CheckConfig
from muzero_tf.cli import catalogue, command_line, messages
from muzero_tf.envs.hangs import watchdog
from muzero_tf.envs.hangs.limits import Limits
from muzero_tf.errors import UserError


def main(flags: dict[str, Any]) -> None:
    """Prints the findings. The status is 2 if one of them would stop a run."""
    config = CheckConfig.parse(flags)
    limits = Limits.from_now(config.env_timeout_seconds, config.seconds, "--seconds")
    # Whatever the environment prints must stay out of the result.
    with contextlib.redirect_stdout(sys.stderr), watchdog.watching(limits):
        result = (logs if config.dataset else report).check(config)
    print(json.dumps(result) if config.json else messages.check_lines(result, config))
    if any(finding["level"] == "error" for finding in result["findings"]):
        raise UserError(f"{config.env} cannot be trained on until its errors are mended.")


if __name__ == "__main__":
    command_line.run(main, __doc__, catalogue.CHECK)

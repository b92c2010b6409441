"""`check --dataset`: what a run would make of some logs."""

from typing import Any

import numpy as np

from muzero_tf.checkup.config import CheckConfig
from muzero_tf.envs.logs import variation
from muzero_tf.envs.probes.finding import Finding
from muzero_tf.training.setup import inputs


def check(config: CheckConfig) -> dict[str, Any]:
    """Returns what `check --json` prints. Logs that a run would refuse are refused here too."""
    found = inputs.for_new_run({**vars(config), "max_env_steps": 0}, {})
    lengths, mean = [len(x.reward) for x in found.logs], np.mean([x.total for x in found.logs])
    sentence = (
        f"There are {sum(lengths):,} steps in {len(lengths):,} episodes, of {min(lengths):,} to "
        f"{max(lengths):,} steps. Their mean return is {mean:.4g}."
    )
    findings = [Finding("ok", "logs", x) for x in (*found.report, sentence)]
    findings += [
        Finding("warning", "variation", x) for x in variation.unvaried(found.logs, found.spec)
    ]
    return {
        "env": config.env,
        "dataset": config.dataset,
        "spaces": str(found.spec),
        "steps": sum(lengths),
        "episodes": len(lengths),
        "findings": [finding._asdict() for finding in findings],
        "agents": {},
    }

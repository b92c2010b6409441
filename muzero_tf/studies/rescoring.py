"""Scores finished runs again for `compare`, on another environment or by other figures."""

from collections.abc import Mapping
from typing import Any

from muzero_tf.inference.config import EvaluateConfig
from muzero_tf.inference.snapshot import EnvSnapshot, open_agent
from muzero_tf.reporting.comparison import Record

FLAGS = {"eval_env", "eval_env_kwargs", "info_metrics", "baseline", "allow_imports"}


def rescored(record: Record, flags: Mapping[str, Any], episodes: int) -> Record:
    """The record with a new final score. All runs get the same seeds, and none is changed."""
    if record.summary.get("status") != "finished":
        return record
    own = dict(run_dir=record.path, episodes=episodes, sample=record.flags["eval_sample"])
    config = EvaluateConfig.parse({**flags, **own})
    snapshot = open_agent(config)
    from muzero_tf.inference.scoring import scoring  # It imports TensorFlow, which is now set up.

    result = scoring.score(config, snapshot)
    info = {name: figure["mean"] for name, figure in result.get("info", {}).items()}
    scenario = snapshot.scenario(config) if isinstance(snapshot, EnvSnapshot) else ()
    scores = {
        "final_return": result["mean_return"],
        "info": info,
        "baseline": result.get("baseline"),
        "scored_on": " ".join(scenario).strip(),
    }
    return record._replace(summary={**record.summary, **scores})

"""`export`: writes a saved agent in one of three formats, and says what it wrote."""

import dataclasses
import logging
import tempfile
from pathlib import Path
from typing import Any

from muzero_tf import files
from muzero_tf.core.contract import Policy
from muzero_tf.errors import EnvironmentCrash, UserError
from muzero_tf.inference import budget
from muzero_tf.inference.config import EvaluateConfig, ExportConfig
from muzero_tf.inference.exporting import converting, metadata, saved_model, serving
from muzero_tf.inference.scoring import scoring
from muzero_tf.inference.snapshot import EnvSnapshot, Snapshot

_log = logging.getLogger(__name__)


def export(config: ExportConfig, snapshot: Snapshot) -> dict[str, Any]:
    """Returns what `export --json` prints. An earlier model is replaced only by a whole new one."""
    output = _output(config)
    with files.explaining("written", f"--output={output}"):
        if isinstance(snapshot, EnvSnapshot):
            config = config.sampling_if(snapshot.policy.mixes)
            written = _export_within_budget(config, snapshot.within(config.limits), output)
        elif config.sample or config.limits:
            raise UserError("--sample or --limits needs an agent that plays an environment.")
        elif config.xla or config.format != "saved_model":
            flag = "xla" if config.xla else f"format={config.format}"
            raise UserError(
                f"--{flag} needs shapes that are known, and this agent's depend on its input."
            )
        else:
            signatures = snapshot.solver.signatures()
            written = saved_model.write(signatures, snapshot.variables, False, output)
    source = {"checkpoint": snapshot.config.checkpoint, "env_steps": snapshot.env_steps}
    return {
        "output": str(output),
        "format": config.format,
        **source,
        "action_repeat": snapshot.settings.run.action_repeat,
        "search_left_out": False,
    } | written


def _output(config: ExportConfig) -> Path:
    if files.is_url(config.run_dir) and not config.output:
        raise UserError("This run is remote, so say where the model goes with a local --output.")
    given = files.local_path("output", config.output or config.run_dir)
    for name, kind in converting.FORMATS.items():
        if name == config.format:
            return given if given.suffix.lower() == kind.suffix else given / f"model{kind.suffix}"
        if config.output and given.suffix.lower() == kind.suffix:
            raise UserError(f"--output={given} needs --format={name}.")
    return given if config.output else given / "export"


def _export_within_budget(
    config: ExportConfig, snapshot: EnvSnapshot, output: Path
) -> dict[str, Any]:
    """With --milliseconds, each size of plan is written aside and timed in its own runtime."""
    if not config.milliseconds:
        return _export_policy(config, snapshot, output)
    if not config.search:
        raise UserError("--milliseconds chooses a plan, and --nosearch exports none. Give one.")

    def time_of(simulations: int) -> float:
        with tempfile.TemporaryDirectory(prefix="export-") as folder:
            aside = Path(folder, output.name)
            written = _export_policy(config, snapshot.with_simulations(simulations), aside)
        return written["milliseconds"]["1"]

    chosen = budget.largest_plan(config.milliseconds, time_of)
    written = _export_policy(config, snapshot.with_simulations(chosen), output)
    return written | {"num_simulations": chosen}


def _export_policy(config: ExportConfig, snapshot: EnvSnapshot, output: Path) -> dict[str, Any]:
    policy = snapshot.policy if config.search else snapshot.policy.without_search()
    if policy.needs_simulator:
        raise UserError(
            "This agent searches copies of its environment, which no exported model can hold. To "
            "export its policy alone, which plays worse, pass --nosearch, or in Python "
            "search=False."
        )
    signature = serving.policy_signature(policy, snapshot.spec, bool(config.sample))
    is_alone = snapshot.config.num_simulations == 0
    if config.format == "saved_model":
        signatures = {"serving_default": signature}
        written = saved_model.write(
            signatures, snapshot.variables, config.xla, output, metadata.of(snapshot)
        )
    elif config.xla:
        raise UserError("--xla needs --format=saved_model.")
    else:
        try:
            written = converting.write(
                converting.FORMATS[config.format], signature, snapshot, output
            )
        except converting.Unconvertible as error:
            if is_alone or not config.search or policy.without_search() is policy:
                raise
            raise UserError(
                f"{error} If the search is the cause, --nosearch exports the policy alone, which "
                "may play worse."
            ) from None
    written["names"] = serving.names_by_key(snapshot.spec)
    written["limits"] = list(serving.limit_inputs(policy.limits, snapshot.spec))
    if is_alone or policy is not snapshot.policy:
        scores = _scores(config, snapshot, policy) if config.episodes and not is_alone else None
        written |= {"search_left_out": True, "scores": scores}
    return written


def _scores(config: ExportConfig, snapshot: EnvSnapshot, alone: Policy) -> dict[str, Any] | None:
    """Those of the agent and of its policy alone, on the same episodes."""
    flags = EvaluateConfig.beside(config, episodes=config.episodes, sample=config.sample)
    unaided = snapshot.with_policy(alone)
    try:
        results = {"search": snapshot, "policy": unaided}.items()
        scored = {
            k: scoring.score(dataclasses.replace(flags, info_metrics=""), x) for k, x in results
        }
    except (UserError, EnvironmentCrash) as error:
        _log.warning("The model is written, but could not be scored. %s", error)
        return None
    return {
        k: {key: x[key] for key in ("mean_return", "standard_error")} for k, x in scored.items()
    }

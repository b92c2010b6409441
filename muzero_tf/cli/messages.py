"""What the binaries print at their end."""

import html
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich import cells

from muzero_tf import files
from muzero_tf.checkup.config import CheckConfig
from muzero_tf.config import references
from muzero_tf.config.options import as_text
from muzero_tf.envs.logs.tables.config import Columns
from muzero_tf.training.loop.progress import Run
from muzero_tf.training.setup.settings import imported_code

_LONGEST_BODY = 2000  # Characters. `export --json` gives a longer one.
_REQUESTS = {  # By format, the lines around an example's inputs. They take the path and the name.
    "saved_model": (
        "import tensorflow as tf",
        "model = tf.saved_model.load({0!r})",
        "model.signatures[{1!r}](",
        ")",
    ),
    "litert": (
        "import numpy as np",
        "from ai_edge_litert.interpreter import Interpreter",
        "model = Interpreter({0!r})",
        "model.get_signature_runner()(",
        ")",
    ),
    "onnx": (
        "import numpy as np, onnxruntime",
        "model = onnxruntime.InferenceSession({0!r})",
        "model.run(None, dict(",
        "))",
    ),
}


def command(module: str, *arguments: str) -> str:
    """A command that works as typed in the user's shell, with or without an active environment."""
    on_path = shutil.which("python")
    same = on_path is not None and Path(on_path).parent == Path(sys.executable).parent
    words = ["python" if same else sys.executable, "-m", module, *arguments]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def closing_lines(run: Run, flags: Mapping[str, Any]) -> str:
    """A run's score, and how to look at it and evaluate it."""
    env = trust = " --allow_imports" * bool(imported_code(flags))
    if not references.can_find(flags.get("eval_env") or flags["env"]):
        env += " --env=MODULE:NAME  (naming your factory, in a module)"
    reason = "the callback" if run.stop_reason == "callback" else f"--{run.stop_reason}"
    score = "No score: there was no environment to play. The last weights are the run's agent."
    if run.final_return is not None:
        against = f" against {opponent}" if (opponent := flags.get("eval_opponent")) else ""
        score = (
            f"Score: {_with_error(run.final_return, run.standard_error)}, the best checkpoint's "
            f"mean return on fresh episodes{against}."
        )
    else:
        env = f"{trust} --env=MODULE:NAME  (naming an environment that can be played)"
    if run.estimate:
        score = _estimate_line(run.estimate)
        if horizon := run.estimate.get("horizon"):
            score += f" It plans {horizon} steps ahead."
    if run.random_return is not None:
        score += f" A random policy scores {run.random_return:.4g}."
    if run.exploitability is not None:
        score += f"\nExploitability: {run.exploitability:.4g}, where 0 is an equilibrium."
    figures = run.info.items()
    score += "".join(f"\n  {name}: {mean:.4g}" for name, mean in figures if mean is not None)
    if (planning := run.planning) and planning["horizon"] is None:
        score += "\nNo plan was clearly better than the policy alone, so that is what plays."
    elif planning:
        horizon = planning["horizon"]
        how = f"with a horizon of {horizon}" if horizon else "by the critic's choice of one move"
        score += (
            f"\nPlanning adds {_with_error(planning['gain'], planning['standard_error'])} to the "
            f"policy's {planning['policy_return']:.4g}, {how}."
        )
    score += "".join(f"\n{line}" for line in _baseline_lines(run.baseline))
    own = [f"--run_dir={run.run_dir}", *["--sample"] * flags.get("eval_sample", False)]
    events = os.path.join(run.run_dir, "tensorboard")
    output = ["--output=export"] * files.is_url(run.run_dir)
    alone = ""
    if flags.get("model") == "simulator" and (not run.planning or run.planning["horizon"]):
        output.append("--nosearch")
        alone = "\n          That is the policy alone, since a model cannot hold the simulator."
    steps = f"{run.env_steps:,} steps and " if run.env_steps else ""
    return (
        f"Stopped by {reason} after {steps}{run.updates:,} "
        f"updates, in {run.wall_seconds:.0f} s.\n{score}\n"
        f"View:     {command('tensorboard.main', '--logdir', events)}\n"
        f"Evaluate: {command('muzero_tf.evaluate', *own)}{env}\n"
        f"Export:   {command('muzero_tf.export', *own, *output)}{trust}{alone}"
    )


def _baseline_lines(baseline: Mapping[str, Any] | None) -> list[str]:
    if not baseline:
        return []
    lead, error = baseline["difference"], baseline["standard_error"]
    verdict = "is ahead" if lead > 0 else "is behind"
    verdict = verdict if error is not None and abs(lead) > 2 * error else "cannot be told from it"
    return [
        f"From the same seeds {baseline['name']} scores {baseline['mean_return']:.4g}. The "
        f"difference is {_with_error(lead, error, '+')}, so the agent {verdict}.",
        *(
            f"  {name}: the baseline has {x['mean']:.4g}, a difference of "
            f"{_with_error(x['difference'], x['standard_error'], '+')}"
            for name, x in baseline["info"].items()
            if x["mean"] is not None
        ),
    ]


def _estimate_line(result: Mapping[str, Any]) -> str:
    count, mean = result["episodes"], result["logged_return"]
    logged = f"The {count:,} logged episodes that it is judged by scored {mean:.4g}."
    if result["estimate"] is None:
        return f"Estimate: cannot tell, since {result['reason']}. {logged}"
    low, high = result["interval"]
    return (
        f"Estimate: {result['estimate']:.4g}, with a 90% interval from {low:.4g} to {high:.4g}. "
        f"{logged} The logs cover {result['coverage']:.0%} of the agent's steps."
    )


def _with_error(mean: float, error: float | None, sign: str = "") -> str:
    return f"{mean:{sign}.4g}" + ("" if error is None else f" (standard error {error:.2g})")


def evaluation_lines(result: Mapping[str, Any]) -> str:
    """An evaluation, in words."""
    if "estimate" in result:
        warning = "The agent has learned from these very logs, so that may flatter it."
        return "\n".join(
            [*result["report"], _estimate_line(result), *[warning] * result["learned_from"]]
        )
    returns, error = result["returns"], result["standard_error"]
    lines = [
        f"{result['env']}, {result['checkpoint']} checkpoint (step {result['env_steps']:,}), "
        f"{len(returns)} episodes",
        f"Mean return {_with_error(result['mean_return'], error)}, lowest {min(returns):.4g}, "
        f"highest {max(returns):.4g}",
    ]
    for name, figure in result.get("info", {}).items():
        if figure["values"]:
            lines.append(f"  {name}: {_with_error(figure['mean'], figure['standard_error'])}")
    lines += _baseline_lines(result.get("baseline"))
    if "breach_share" in result:
        lines.append(f"{result['breach_share']:.2%} of the steps ended in breach of the limits.")
    if "strange_share" in result:
        lines.append(
            f"{result['strange_share']:.1%} of the states were strange. A state is strange if it "
            "is less familiar than 99% of training's."
        )
    if "exploitability" in result:
        lines.append(
            "Exploitability {exploitability:.4g} and NashConv {nash_conv:.4g}, where 0 is an "
            "equilibrium.".format_map(result)
        )
    if "wins" in result:
        low, high = result["interval"]
        record = "{wins} wins, {draws} draws, {losses} losses".format_map
        lines += [
            f"Against {result['opponent']}: {record(result)}",
            *(f"  as player {seat}: {record(games)}" for seat, games in enumerate(result["seats"])),
            f"Score {result['score']:.1%}, counting a draw as half (95% interval {low:.1%} to "
            f"{high:.1%})",
        ]
        if len(result["seats"]) > 2:
            lines.append("Among more than two, equal players need not score 50%. Go by the return.")
    elif result.get("opponent"):
        lines.append(f"That is the return of the agent's own seat, against {result['opponent']}.")
    for name, task in result.get("tasks", {}).items():
        positive = task.get("wholly_right_with_a_positive")
        lines += [
            f"\n{name}, {task['objects']} objects",
            f"  accuracy {task['accuracy']:.3%}, wholly right {task['wholly_right']:.1%}"
            + ("" if positive is None else f" ({positive:.1%} of those with a true entry)"),
            f"  {task['operators']:.1f} operators, {task['multiply_adds']:,.0f} multiply-adds",
            f"  plan for {task['plan_share']:.0%}: {task['plan']}",
        ]
    if result["cut_short"]:
        lines.append(
            f"{result['cut_short']} episodes did not end, and are scored as far as they went. "
            "--max_episode_steps says how far."
        )
    lines += [f"Wrote {path}" for path in result.get("files", ())]
    return "\n".join(lines)


def check_lines(result: Mapping[str, Any], config: CheckConfig) -> str:
    """An environment's findings, the agents that fit it, and how to go on."""
    lines = [
        (config.dataset or result["env"]) + (f": {result['spaces']}" if result["spaces"] else ""),
        "",
    ]
    for finding in result["findings"]:
        first, *traceback = finding["message"].split("\n")
        label = f"{finding['level']:<9}{finding['topic']:<14}"
        lines += [
            textwrap.fill(first, 100, initial_indent=label, subsequent_indent=" " * len(label))
        ]
        lines += traceback
    if fitting := [name for name, reason in result["agents"].items() if reason is None]:
        lines += ["", f"Agents that fit its spaces: {', '.join(fitting)}."]
    lines += [reason for reason in result["agents"].values() if reason]
    if all(finding["level"] != "error" for finding in result["findings"]):
        flags = [
            f"--{k}={x}"
            for k in ("env", "env_kwargs", "dataset", *Columns.options())
            if (x := getattr(config, k))
        ]
        lines.append(f"Train: {command('muzero_tf.train', *flags)}")
    return "\n".join(lines)


def export_lines(result: Mapping[str, Any]) -> str:
    """A model's signatures, how to call it, and how long a call takes."""
    lines = [
        f"Wrote {result['output']}, from the {result['checkpoint']} checkpoint "
        f"(step {result['env_steps']:,})."
    ]
    if (repeats := result["action_repeat"]) > 1:
        lines.append(f"Hold each of its actions for {repeats} steps, as in training.")
    if result.get("num_simulations"):
        lines.append(
            f"Its plan has {result['num_simulations']} simulations, to fit --milliseconds."
        )
    if result.get("limits"):
        lines.append("Each call gives the limits, in the inputs low_* and high_*. ±1e30 is none.")
    if result["search_left_out"]:
        lines.append(
            "It holds the policy and the value. The search is not inside, so this model may play "
            "worse than the run's agent does."
        )
    if scores := result.get("scores"):
        agent, alone = (_with_error(*scores[key].values()) for key in ("search", "policy"))
        lines.append(f"The agent scores {agent} with its search, and this model {alone}.")
    if checked := result.get("checked"):
        ties = f" In {checked['near_ties']} near-ties it chose otherwise." * bool(
            checked["near_ties"]
        )
        lines.append(
            f"In its own runtime, it agreed with TensorFlow on {checked['observations']} "
            f"observations, {checked['from_the_run']} of them stored by the run.{ties}"
        )
    keys = {name: f"  {key}" for key, name in result.get("names", {}).items()}
    for name, signature in result["signatures"].items():
        lines += ["", f"Signature {name}"]
        for kind, tensors in signature.items():
            for key, spec in tensors.items():
                shape = ", ".join(["batch", *(str(size or "n") for size in spec["shape"][1:])])
                described = f"{spec['dtype']} [{shape}]{keys.get(key, '')}"
                lines.append(f"  {kind[:-1]:<8}{key:<28} {described}")
    name, values = result["example"]["signature_name"], result["example"]["inputs"]
    if "state_0" in values:
        lines.append(
            "Start each episode with states of zeros, and pass back those that it returns."
        )
    if "noise" in values:
        lines.append("Give new uniform numbers from 0 to 1 as the noise of every call.")
    *opening, call = _REQUESTS[result["format"]]
    lines += ["", "Example request:", *(f"  {x.format(result['output'], name)}" for x in opening)]
    arrays = "tf" if result["format"] == "saved_model" else "np"
    for key, spec in result["signatures"][name]["inputs"].items():
        example = np.array(values[key])
        made = f"{'constant' if arrays == 'tf' else 'array'}({values[key]}"
        if example.min() == example.max() and example.min() in (0, 1):
            made = f"{'ones' if example.min() else 'zeros'}({list(example.shape)}"
        lines.append(f"      {key}={arrays}.{made}, {arrays}.{spec['dtype']}),")
    lines.append(f"  {call}")
    if arrays == "tf" and len(body := json.dumps(result["example"])) <= _LONGEST_BODY:
        lines += ["The same as the body of a TensorFlow Serving request:", f"  {body}"]
    times = (f"{ms:.3g} ms for a batch of {size}" for size, ms in result["milliseconds"].items())
    return "\n".join([*lines, "", f"Latency here: {', '.join(times)}."])


def table_lines(groups: Sequence[Mapping[str, Any]]) -> str:
    """`compare`'s groups, as a Markdown table, and then the runs that it leaves out."""
    rows, notes = [["Group", "Runs", "Final return", "95% interval", "Steps", "Seconds"]], []
    metrics = list(dict.fromkeys(name for group in groups for name in group["info"]))
    is_rescored = any(group["scored_on"] for group in groups)
    has_baseline = any(group["lead"] for group in groups)
    rows[0] += metrics + ["Lead over baseline"] * has_baseline + ["Scored on"] * is_rescored
    for group in groups:
        count, unfinished = len(group["runs"]), group["unfinished"]
        runs = (
            f"{count - len(unfinished)} + {len(unfinished)} unfinished"
            if unfinished
            else str(count)
        )
        numbers = ["-"] * 4
        if group["final_return"] is not None:
            interval = " to ".join(f"{end:.4g}" for end in group["interval"] or ()) or "-"
            numbers = [f"{group['final_return']:.4g}", interval]
            numbers += [f"{group[key]:,.0f}" for key in ("env_steps", "wall_seconds")]
        numbers += [
            "-" if group["info"].get(x) is None else f"{group['info'][x]:.4g}" for x in metrics
        ]
        numbers += [
            _with_error(group["lead"][0], group["lead"][1], "+") if group["lead"] else "-"
        ] * has_baseline
        rows.append([group["label"], runs, *numbers, *[group["scored_on"] or "-"] * is_rescored])
        notes += [
            f"Unfinished ({status}), and not in the means: {path}"
            for path, status in unfinished.items()
        ]
        notes += [f"A copy of another run, and not counted: {path}" for path in group["copies"]]
    return "\n\n".join([_table(rows), *map(_escaped, notes)])


def tuning_lines(result: Mapping[str, Any]) -> str:
    """`tune`'s trials, the best first."""
    rows, errors = [["Flags", "Status", "Score", "Steps"]], []
    for trial in result["trials"]:
        flags = " ".join(f"--{name}={as_text(value)}" for name, value in trial["flags"].items())
        score = "-" if trial["score"] is None else f"{trial['score']:.4g}"
        rows.append([flags, trial["status"], score, f"{trial['env_steps']:,}"])
        errors += [f"{flags} failed: {trial['error']}"] if "error" in trial else []
    train = command("muzero_tf.train", f"--config={result['output']}")
    ending = f"The best is the run {result['trials'][0]['run_dir']}. Train with its flags: {train}"
    return "\n\n".join([_table(rows), *map(_escaped, errors), ending])


def _escaped(text: str) -> str:
    """One line that Markdown shows as it is. An underscore inside a word needs no backslash."""
    line = "".join(x if x.isprintable() else "\ufffd" for x in " ".join(text.split()))
    markup = r"[|`*\[\]~$]|\\(?![^\W_])|(?<![^\W_])_|_(?![^\W_])"
    return html.escape(re.sub(markup, r"\\\g<0>", line), quote=False)


def _table(rows: Sequence[Sequence[str]]) -> str:
    rows = [list(map(_escaped, row)) for row in rows]
    # In a terminal, a Chinese character takes two cells.
    widths = [max(map(cells.cell_len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(cells.set_cell_size, row, widths))} |" for row in ruled)

"""What the binaries print at their end."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from muzero_tf.config import references
from muzero_tf.config.options import as_text
from muzero_tf.training.progress import Run
from muzero_tf.training.settings import imported_code

_LONGEST_BODY = 2000  # Characters. `export --json` gives a longer one.


def command(module: str, *arguments: str) -> str:
    """A command that works as typed in the user's shell, with or without an active environment."""
    on_path = shutil.which("python")
    same = on_path is not None and Path(on_path).parent == Path(sys.executable).parent
    words = ["python" if same else sys.executable, "-m", module, *arguments]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def closing_lines(run: Run, flags: Mapping[str, Any]) -> str:
    """A run's score, and how to look at it and evaluate it."""
    env = trust = " --allow_imports" * bool(imported_code(flags))
    if not references.can_find(flags["env"]):
        env += " --env=MODULE:NAME  (naming your factory, in a module)"
    reason = "the callback" if run.stop_reason == "callback" else f"--{run.stop_reason}"
    return (
        f"Stopped by {reason} after {run.env_steps:,} steps and {run.updates:,} "
        f"updates, in {run.wall_seconds:.0f} s.\n"
        f"Score: {run.final_return:.4g}, the best checkpoint's mean return on fresh episodes.\n"
        f"View:     {command('tensorboard.main', '--logdir', str(run.run_dir / 'tensorboard'))}\n"
        f"Evaluate: {command('muzero_tf.evaluate', f'--run_dir={run.run_dir}')}{env}\n"
        f"Export:   {command('muzero_tf.export', f'--run_dir={run.run_dir}')}{trust}"
    )


def evaluation_lines(result: Mapping[str, Any]) -> str:
    """An evaluation, in words."""
    returns, error = result["returns"], result["standard_error"]
    lines = [
        f"{result['env']}, {result['checkpoint']} checkpoint (step {result['env_steps']:,}), "
        f"{len(returns)} episodes",
        f"Mean return {result['mean_return']:.4g}"
        + ("" if error is None else f" (standard error {error:.2g})")
        + f", lowest {min(returns):.4g}, highest {max(returns):.4g}",
    ]
    if "opponent" in result:
        low, high = result["interval"]
        record = "{wins} wins, {draws} draws, {losses} losses".format_map
        lines += [
            f"Against {result['opponent']}: {record(result)}",
            *(f"  as player {seat}: {record(games)}" for seat, games in enumerate(result["seats"])),
            f"Score {result['score']:.1%}, counting a draw as half (95% interval {low:.1%} to "
            f"{high:.1%})",
        ]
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
        lines.append(f"{result['cut_short']} episodes were cut at --max_eval_episode_steps.")
    lines += [f"Wrote {path}" for path in result.get("files", ())]
    return "\n".join(lines)


def check_lines(result: Mapping[str, Any], env_kwargs: str) -> str:
    """An environment's findings, the agents that fit it, and how to go on."""
    lines = [result["env"] + (f": {result['spaces']}" if result["spaces"] else ""), ""]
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
        flags = [f"--env={result['env']}"] + [f"--env_kwargs={env_kwargs}"] * bool(env_kwargs)
        lines.append(f"Train: {command('muzero_tf.train', *flags)}")
    return "\n".join(lines)


def export_lines(result: Mapping[str, Any]) -> str:
    """A SavedModel's signatures, how to call it, and how long a call takes."""
    lines = [
        f"Wrote {result['output']}, from the {result['checkpoint']} checkpoint "
        f"(step {result['env_steps']:,})."
    ]
    if result["search_left_out"]:
        lines.append(
            "It holds the policy and the value. The search is not inside, because it needs the "
            "simulator, so this model plays worse than the run's agent does."
        )
    for name, signature in result["signatures"].items():
        lines += ["", f"Signature {name}"]
        for kind, tensors in signature.items():
            for key, spec in tensors.items():
                shape = ", ".join(["batch", *(str(size or "n") for size in spec["shape"][1:])])
                lines.append(f"  {kind[:-1]:<8}{key:<28} {spec['dtype']} [{shape}]")
    name, values = result["example"]["signature_name"], result["example"]["inputs"]
    if "state_0" in values:
        lines.append(
            "Start each episode with states of zeros, and pass back those that it returns."
        )
    lines += ["", "Example request:", "  import tensorflow as tf"]
    lines += [
        f"  model = tf.saved_model.load({result['output']!r})",
        f"  model.signatures[{name!r}](",
    ]
    for key, spec in result["signatures"][name]["inputs"].items():
        example = np.array(values[key])
        made = f"constant({values[key]}"
        if example.min() == example.max() and example.min() in (0, 1):
            made = f"{'ones' if example.min() else 'zeros'}({list(example.shape)}"
        lines.append(f"      {key}=tf.{made}, tf.{spec['dtype']}),")
    lines.append("  )")
    if len(body := json.dumps(result["example"])) <= _LONGEST_BODY:
        lines += ["The same as the body of a TensorFlow Serving request:", f"  {body}"]
    times = (f"{ms:.3g} ms for a batch of {size}" for size, ms in result["milliseconds"].items())
    return "\n".join([*lines, "", f"Latency here: {', '.join(times)}."])


def table_lines(groups: Sequence[Mapping[str, Any]]) -> str:
    """`compare`'s groups, as a Markdown table, and then the runs that it leaves out."""
    rows, notes = [["Group", "Runs", "Final return", "95% interval", "Steps", "Seconds"]], []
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
        rows.append([group["label"], runs, *numbers])
        notes += [
            f"Unfinished ({status}), and not in the means: {path}"
            for path, status in unfinished.items()
        ]
    return "\n\n".join([_table(rows), *notes])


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
    return "\n\n".join([_table(rows), *errors, ending])


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled)

"""Draws groups of runs: their evaluations against steps and against time."""

import collections
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from muzero_tf.reporting import figures
from muzero_tf.reporting.comparison import Group, interval

_AXES = ("environment steps", "seconds, start-up included")
_POINTS = 200


def draw_curves(groups: Sequence[Group], path: Path) -> Path:
    """A row of two plots for each environment, since returns on different ones do not compare."""
    by_env = collections.defaultdict(list)
    for group in groups:
        flags = group.records[0].flags
        subject = flags.get("env") or flags.get("dataset") or flags.get("agent")
        by_env[f"{subject} {flags.get('env_kwargs', '')}"].append(group)
    legends = [[_legend(group) for group in own] for own in by_env.values()]
    columns = 4 if max(len(text) for row in legends for text in row) <= 24 else 1
    heights = [3.5 + 0.22 * sum(x.count("\n") + 1 for x in row) / columns for row in legends]
    figure = figures.new_figure(9, sum(heights))
    rows = figure.subfigures(len(by_env), squeeze=False, height_ratios=heights)[:, 0]
    for row, (env, own), labels in zip(rows, by_env.items(), legends, strict=True):
        for column, axes in enumerate(pair := row.subplots(1, 2, sharey=True)):
            lines = [_draw(axes, group, column, f"C{i}") for i, group in enumerate(own)]
            if levels := [x["mean_return"] for group in own for x in group.baselines]:
                lines.append(axes.axhline(np.mean(levels), color="black", linestyle=":"))
            plays = any(x.flags.get("max_env_steps") != "0" for group in own for x in group.records)
            axes.set_xlabel(_AXES[column] if column or plays else "updates")
            axes.set_xlim(left=0)
            axes.xaxis.set_major_formatter(lambda x, _: f"{x / 1000:g}k" if x >= 1000 else f"{x:g}")
            axes.grid(alpha=0.3)
        pair[0].set_ylabel("evaluation return")
        note = "mean and 95% interval over seeds"
        note += "; dashed: unfinished" * any(len(x.finished) < len(x.records) for x in own)
        row.suptitle(figures.literal(f"{textwrap.shorten(env, 50)}: {note}"), size=11)
        row.legend(
            lines,
            [*labels, "baseline"][: len(lines)],
            loc="outside lower center",
            ncols=columns,
            frameon=False,
        )
    return figures.save(figure, path)


def _legend(group: Group) -> str:
    count = len(group.finished)
    return figures.literal(textwrap.fill(f"{group.label} ({count} seed{'s' * (count != 1)})", 100))


def _draw(axes: Any, group: Group, column: int, colour: str) -> Any:
    """A run that stopped before the others of its group keeps its last score."""
    for record in group.records:
        if not record.finished:
            axes.plot(*record.curve[:, [column, 2]].T, ".--", color=colour, linewidth=0.8)
    curves = [record.curve for record in group.finished if len(record.curve)]
    if not curves:
        return axes.plot([], "--", color=colour)[0]
    start, stop = (max(curve[end, column] for curve in curves) for end in (0, -1))
    grid = np.linspace(start, stop, _POINTS)
    returns = np.array([np.interp(grid, curve[:, column], curve[:, 2]) for curve in curves])
    axes.fill_between(grid, *interval(returns), color=colour, alpha=0.2, linewidth=0)
    return axes.plot(grid, returns.mean(axis=0), color=colour, marker=".", markevery=[-1])[0]

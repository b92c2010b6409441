"""Draws MuZero's search tree, and its model's beliefs beside what happened."""

import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from muzero_tf.reporting import figures

_MOST_NODES, _MOST_ENTRIES = 40, 24
_CERTAIN = 0.95


@dataclasses.dataclass(eq=False)
class TreeNode:
    """A node, and the edge into it.

    Attributes:
        action: that of the edge. Below a chance node, it is the outcome's code.
        odds: for a chance node, `[C]` sigma. Otherwise None.
        value: the model's v. For a chance node, its `[C]` Q given each outcome.
    """

    value: Any
    action: Any = None
    reward: float = 0.0
    discount: float = 1.0
    odds: np.ndarray | None = None
    parent: "TreeNode | None" = None
    children: dict[bytes, "TreeNode"] = dataclasses.field(default_factory=dict)
    visits: int = 0

    @property
    def q(self) -> float:
        """The edge's Q, as the search works it out."""
        children = self.children.values()
        if self.odds is not None:
            found = sum(self.odds[x.action] * (x.q - self.value[x.action]) for x in children)
            return float(self.odds @ self.value + found)
        total = self.value + sum(x.visits * x.q for x in children)
        return self.reward + self.discount * total / (1 + sum(x.visits for x in children))


class Beliefs(NamedTuple):
    """By step of an episode. Each number is for the player who moves then.

    Attributes:
        rewards: what was paid.
        predicted_rewards: what the model expected of the action, or of its likeliest code.
        returns: the discounted sum of the real rewards, and past a time limit the last value.
        values: the value network's estimate.
        imagined_rewards: from one step on, the model's when it sees only the actions.
        imagined_values: likewise.
    """

    rewards: np.ndarray
    predicted_rewards: np.ndarray
    returns: np.ndarray
    values: np.ndarray
    imagined_rewards: np.ndarray
    imagined_values: np.ndarray


class Trace(NamedTuple):
    """One entry of the observation: what it was from a step on, and its forecast from the next."""

    name: str
    real: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray
    limits: list[float]


def draw_tree(
    root: TreeNode, chosen: Any, name_action: Callable[[Any], str], title: str, path: Path
) -> Path:
    """Depth runs to the right. Of a large tree, the most visited nodes are drawn."""
    _hide_certain_outcomes(root)
    every = list(_walk(root))[1:]
    # A stable sort keeps each parent, which has at least its child's visits, before the child.
    ranked = sorted(every, key=lambda node: -node.visits)
    played = [node for node in root.children.values() if np.array_equal(node.action, chosen)]
    shown = {id(node) for node in ranked[:_MOST_NODES] + played}
    places: dict[int, tuple[int, float]] = {}
    rows = iter(range(len(shown) + 1))

    def place(node: TreeNode, depth: int) -> float:
        children = sorted(node.children.values(), key=lambda child: -child.visits)
        below = [place(child, depth + 1) for child in children if id(child) in shown]
        places[id(node)] = depth, float(np.mean(below)) if below else next(rows)
        return places[id(node)][1]

    place(root, 0)
    depth, last_row = np.max(list(places.values()), axis=0)
    figure = figures.new_figure(max(1.9 * (depth + 1), 7.5), 0.62 * (last_row + 1) + 1.5)
    axes = figure.subplots()
    for node in (node for node in [root, *every] if id(node) in places):
        text, colour = _label(node, name_action), "0.9"
        if node.parent is not None:
            colour = "gold" if node in played else "white" if node.odds is None else "lightblue"
            width = 0.5 + 5 * node.visits / ranked[0].visits
            line = zip(places[id(node.parent)], places[id(node)], strict=True)
            axes.plot(*line, color="tab:blue", linewidth=width, alpha=0.6)
        box = dict(boxstyle="round", facecolor=colour, edgecolor="0.5")
        axes.text(*places[id(node)], text, ha="center", va="center", size=8, bbox=box)
    hidden = f" {len(every) - len(shown)} rarer nodes are left out." * (len(every) > len(shown))
    has_chance = any(node.odds is not None for node in every)
    axes.set(xlim=(-0.5, depth + 0.5), ylim=(last_row + 0.6, -0.6), yticks=[])
    axes.set(xticks=range(int(depth) + 1), title=figures.literal(title))
    axes.set_xlabel(
        "depth\nN: visits. Q: expected return. r, v: predicted reward and value. Gold: chosen."
        + "\nBlue: a chance node, with its outcomes one level on. p: their probability."
        * has_chance
        + hidden
    )
    return figures.save(figure, path)


def _label(node: TreeNode, name_action: Callable[[Any], str]) -> str:
    if node.parent is None:
        return f"root\nv {node.value:.4g}"
    if node.parent.odds is None:
        name = figures.literal(name_action(node.action))
    else:
        name = f"outcome {node.action}, p {node.parent.odds[node.action]:.2f}"
    text = f"{name}, N {node.visits}\nQ {node.q:.4g}"
    return text if node.odds is not None else f"{text}\nr {node.reward:.3g}, v {node.value:.4g}"


def _hide_certain_outcomes(root: TreeNode) -> None:
    """Puts in the place of each chance node that is no matter of chance its only child."""
    for key, node in root.children.items():
        if node.odds is not None and node.odds.max() > _CERTAIN and len(node.children) == 1:
            (child,) = node.children.values()
            child.action, child.parent, root.children[key] = node.action, root, child
        _hide_certain_outcomes(root.children[key])


def _walk(node: TreeNode) -> Iterator[TreeNode]:
    yield node
    for child in node.children.values():
        yield from _walk(child)


def draw_beliefs(beliefs: Beliefs, at: int, title: str, path: Path) -> Path:
    """Rewards above, and values below."""
    figure = figures.new_figure(8, 5.5)
    above, below = figure.subplots(2, sharex=True)
    marker = "." if len(beliefs.rewards) <= 60 else ""
    for axes, quantity, real_name, (real, predicted, imagined) in [
        (
            above,
            "reward",
            "real",
            (beliefs.rewards, beliefs.predicted_rewards, beliefs.imagined_rewards),
        ),
        (
            below,
            "value",
            "real discounted return",
            (beliefs.returns, beliefs.values, beliefs.imagined_values),
        ),
    ]:
        error = np.abs(predicted - real).mean()
        axes.plot(real, marker=marker, color="0.2", label=real_name)
        axes.plot(predicted, marker=marker, label=f"predicted (mean error {error:.2g})")
        label = f"imagined from step {at}, seeing only the actions"
        axes.plot(at + np.arange(len(imagined)), imagined, "--", marker=marker, label=label)
        axes.update_datalim([(0, 0)])  # Without zero, a tiny error would fill the picture.
        axes.margins(y=0.25)  # Room for the legend.
        axes.set_ylabel(quantity)
        axes.grid(alpha=0.3)
        axes.legend(fontsize=9)
    above.set_title(figures.literal(title))
    below.set_xlabel("step of the episode")
    below.xaxis.get_major_locator().set_params(integer=True)
    return figures.save(figure, path)


def draw_forecasts(traces: list[Trace], at: int, title: str, path: Path) -> Path:
    """A plot for each of the first entries."""
    shown = traces[:_MOST_ENTRIES]
    columns = min(len(shown), 3)
    rows = -(-len(shown) // columns)
    figure = figures.new_figure(max(3.4 * columns, 7), 1 + 2.2 * rows)
    for place, trace in enumerate(shown, 1):
        axes, steps = figure.add_subplot(rows, columns, place), at + np.arange(len(trace.real))
        axes.fill_between(steps[1:], trace.low, trace.high, alpha=0.25, label="90% interval")
        axes.plot(steps[1:], trace.mean, label="forecast")
        axes.plot(steps, trace.real, "k.", label="real")
        for limit in trace.limits:
            axes.axhline(limit, color="tab:red", linestyle="--")
        axes.set(title=figures.literal(trace.name), xlabel="step")
        axes.locator_params(axis="x", integer=True)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    more = f"\n{len(shown)} of {len(traces)} entries" * (len(shown) < len(traces))
    figure.suptitle(figures.literal(title + more), fontsize="medium")
    return figures.save(figure, path)

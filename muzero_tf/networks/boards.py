"""Networks for a board. All rows share their weights, and so do all columns."""

import keras
import numpy as np
import tensorflow as tf

from muzero_tf.errors import UserError
from muzero_tf.networks import layers

_GAIN = 3.0  # Of one-hot inputs, most of which are 0.


class Cells(keras.Layer):
    """Each cell as a one-hot vector, over the numbers that cells have held so far."""

    def __init__(self, size: int) -> None:
        super().__init__(name="cells", dtype="float32")
        self.numbers = self.add_weight((size,), "zeros", trainable=False, name="numbers")
        self.count = self.add_weight((), "zeros", trainable=False, name="count")
        self.built = True

    def observe(self, boards: np.ndarray) -> None:
        """Gives each new number the next place."""
        numbers, count = self.numbers.numpy(), round(float(self.count.numpy()))
        seen = np.unique(boards).astype(np.float32)
        new = seen[~np.isclose(seen[:, None], numbers[:count]).any(axis=1)]
        if count + len(new) > len(numbers):
            raise UserError(
                f"The board's cells have held {count + len(new)} different numbers. Start a run "
                f"with a larger --cell_values than {len(numbers)}."
            )
        if len(new):
            numbers[count : count + len(new)] = new
            self.numbers.assign(numbers)
            self.count.assign(count + len(new))

    def call(self, frames: tuple[tf.Tensor, ...], *past: tf.Tensor) -> tf.Tensor:
        """`[B, height * width * values]`. A number that is new counts as the nearest known one."""
        size = self.numbers.shape[0]
        distances = tf.abs(tf.cast(frames[0][:, -1, :, :, None], tf.float32) - self.numbers)
        known = tf.range(size, dtype=tf.float32) < tf.round(self.count)
        cells = tf.one_hot(tf.argmin(tf.where(known, distances, np.inf), axis=-1), size)
        return tf.reshape(cells, [-1, cells.shape[1:].num_elements()])


class LineReader(keras.Layer):
    """A sum of one term for each row and each column, as in an n-tuple network."""

    def __init__(
        self, grid: tuple[int, int], units: int, outputs: int, rng: np.random.Generator, name: str
    ) -> None:
        super().__init__(name=name)
        self._grid = grid
        self.hidden = [layers.linear(units, 1, rng, x) for x in ("rows", "columns")]
        self.outputs = layers.output(outputs, "outputs")

    def call(self, board: tf.Tensor) -> tf.Tensor:
        """A flat `[B, units]` board to `[B, outputs]`."""
        features = [
            tf.reshape(tf.nn.relu(hidden(_GAIN * lines)), [-1, count * hidden.units])
            for hidden, lines, count in zip(
                self.hidden, _lines(board, self._grid), self._grid, strict=True
            )
        ]
        return self.outputs(tf.concat(features, axis=1))


class LineStep(keras.Layer):
    """What an action does to each row, or to each column."""

    def __init__(self, features: int, units: int, rng: np.random.Generator, name: str) -> None:
        super().__init__(name=name)
        self.from_line = layers.linear(units, 1, rng, "from_line")
        self.from_action = layers.linear(units, 1, rng, "from_action")
        self.hidden = layers.linear(units // 2, 1, rng, "hidden")
        self.change = layers.linear(features, 1, rng, "change")
        self.outcome = layers.output(2, "outcome")

    def call(self, lines: tf.Tensor, actions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Takes `[B, L, features]` lines and `[B, C, A]` one-hot actions.

        Returns:
            `[B C L, features]` changes to the cells' logits, and `[B C L, 2]` terms of the reward's
            output and of the logit of termination.
        """
        size = self.from_line.units
        from_line = self.from_line(tf.reshape(lines, [-1, lines.shape[2]]))
        from_action = self.from_action(tf.reshape(2 * actions, [-1, actions.shape[2]]))
        hidden = tf.reshape(from_line, [-1, 1, lines.shape[1], size]) + tf.reshape(
            from_action, [-1, actions.shape[1], 1, size]
        )
        hidden = tf.nn.relu(layers.normalize(tf.reshape(hidden, [-1, size])))
        hidden = tf.nn.relu(layers.normalize(self.hidden(hidden)))
        return self.change(hidden), self.outcome(hidden)


class BoardAfterstate(keras.Layer):
    """After an action: the logits of each cell's value, then the reward's output and the end's."""

    def __init__(
        self, grid: tuple[int, int], values: int, units: int, rng: np.random.Generator
    ) -> None:
        super().__init__(name="afterstate")
        self._grid = grid
        self.rows = LineStep(grid[1] * values, units, rng, "rows")
        self.columns = LineStep(grid[0] * values, units, rng, "columns")

    def call(self, state: tf.Tensor, chosen: tf.Tensor) -> tf.Tensor:
        """`[B, units]` boards and `[B, C, A]` one-hot actions to `[B, C, units + 2]`."""
        (height, width), count, units = self._grid, chosen.shape[1], state.shape[1]
        rows, columns = _lines(state, self._grid)
        by_row, row_terms = self.rows(tf.reshape(rows, [-1, height, units // height]), chosen)
        by_column, terms = self.columns(tf.reshape(columns, [-1, width, units // width]), chosen)
        by_column = _lines(tf.reshape(by_column, [-1, units]), (width, height))[1]
        logits = _GAIN * (
            state[:, None] + sum(tf.reshape(x, [-1, count, units]) for x in (by_row, by_column))
        )
        outcome = sum(
            tf.reduce_sum(tf.reshape(x, [-1, count, lines, 2]), axis=2)
            for x, lines in [(row_terms, height), (terms, width)]
        )
        return tf.concat([logits, outcome / 4], axis=-1)


def _lines(board: tf.Tensor, grid: tuple[int, int]) -> tuple[tf.Tensor, tf.Tensor]:
    """From a flat `[B, units]` board, its `[B height, ...]` rows and `[B width, ...]` columns."""
    (height, width), units = grid, board.shape[1]
    cells = tf.reshape(board, [-1, height, width, units // (height * width)])
    columns = tf.reshape(tf.transpose(cells, [0, 2, 1, 3]), [-1, units // width])
    return tf.reshape(board, [-1, units // height]), columns

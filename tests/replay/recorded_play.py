"""Random play, kept both as segments and as plain lists: the naive twin of replay.

Every state has its own number, which is also its observation.
"""

import dataclasses
import itertools
from typing import NamedTuple

import numpy as np
from hypothesis import settings, strategies

from muzero_tf.replay.buffer import ReplayBuffer, replay_columns
from muzero_tf.replay.segment import Segment
from muzero_tf.replay.table import Column

NUM_ACTIONS = 3
COLUMNS = replay_columns(
    [Column((1,), np.float32)], NUM_ACTIONS, {"policy": Column((NUM_ACTIONS,), np.float32)}
)

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=40)


class Step(NamedTuple):
    action: int
    reward: float
    terminated: bool
    truncated: bool
    player_changed: bool
    policy: np.ndarray


@dataclasses.dataclass
class Episode:
    states: list = dataclasses.field(default_factory=list)
    steps: list = dataclasses.field(default_factory=list)


def legal_actions_of(states):
    return np.array(states)[..., None] % NUM_ACTIONS != np.arange(NUM_ACTIONS)


def observation_of(states):
    return (np.array(states, np.float32)[..., None],)


class Play:
    """Sources with `sizes` environments each. A step ends in each way with the given chance."""

    def __init__(self, seed=0, sizes=(2,), terminate=0.15, truncate=0.15):
        self._rng = np.random.default_rng(seed)
        self._chances = [terminate, truncate, 1 - terminate - truncate]
        self._numbers = itertools.count(1)
        self._places = {}
        self._live = [[self._extend(Episode()) for _ in range(size)] for size in sizes]
        self.delivered = set()  # The states that were acted in, and those at time limits.

    def segment(self, length, source=0):
        live = self._live[source]
        states, first, steps, finals = [], [], [], []
        for _, row in itertools.product(range(length), range(len(live))):
            episode, step = live[row], self._draw_step()
            states.append(episode.states[-1])
            first.append(not episode.steps)
            steps.append(step)
            episode.steps.append(step)
            self._extend(episode)
            if step.truncated:
                finals.append(episode.states[-1])
            if step.terminated or step.truncated:
                live[row] = self._extend(Episode())
        self.delivered.update(states, finals)
        states = np.reshape(states + [episode.states[-1] for episode in live], (length + 1, -1))
        fields = {
            name: np.reshape(values, (length, len(live), *np.shape(values[0])))
            for name, values in zip(Step._fields, zip(*steps, strict=True), strict=True)
        }
        return Segment(
            observation=observation_of(states),
            legal_actions=legal_actions_of(states),
            first=np.reshape(first, (length, -1)),
            final_observation=observation_of(finals),
            final_legal_actions=legal_actions_of(finals),
            recorded={"policy": fields.pop("policy")},
            source=source,
            **fields,
        )

    def future(self, state):
        """The states from this one on, and the steps between them whose outcome was delivered."""
        episode, index = self._places[state]
        states, steps = [state], []
        for step, after in zip(episode.steps[index:], episode.states[index + 1 :], strict=True):
            if step.terminated or after in self.delivered:
                steps.append(step)
            if after in self.delivered:
                states.append(after)
        return states, steps

    def past(self, state):
        """Each earlier state of the episode with its action, oldest first."""
        episode, index = self._places[state]
        return [(episode.states[i], episode.steps[i].action) for i in range(index)]

    def _extend(self, episode):
        episode.states.append(next(self._numbers))
        self._places[episode.states[-1]] = episode, len(episode.states) - 1
        return episode

    def _draw_step(self):
        rng = self._rng
        end = rng.choice(3, p=self._chances)
        return Step(
            action=np.int32(rng.integers(NUM_ACTIONS)),
            reward=np.float32(rng.normal()),
            terminated=end == 0,
            truncated=end == 1,
            player_changed=rng.random() < 0.5,
            policy=rng.dirichlet(np.ones(NUM_ACTIONS)).astype(np.float32),
        )


def make_buffer(capacity, alpha=1.0, beta=1.0, priority_floor=0.01):
    return ReplayBuffer(capacity, COLUMNS, alpha=alpha, beta=beta, priority_floor=priority_floor)


def states_in(buffer, slots):
    return buffer.observe(slots, 0)[0][0][..., 0, 0].astype(int)


def stored_states(buffer):
    """The state in each stored row, by id."""
    ids = np.arange(buffer.table.start, buffer.table.stop)
    states = states_in(buffer, ids % buffer.table.capacity)
    return dict(zip(ids.tolist(), states.tolist(), strict=True))


def copy_table(original, copy, lost_rows=0):
    copy.restart_at(original.start + lost_rows)
    copy.append(original.read(original.start + lost_rows, original.stop))


@strategies.composite
def filled_buffers(draw):
    """A play, and a buffer that took its segments from several sources and may have wrapped."""
    integers, chances = strategies.integers, strategies.sampled_from([0.15, 0.0, 0.4])
    sizes = draw(strategies.lists(integers(1, 3), min_size=1, max_size=3))
    play = Play(draw(integers(0, 999)), sizes, draw(chances), draw(chances))
    buffer = make_buffer(draw(integers(24, 60)))
    for _ in range(draw(integers(2, 20))):
        buffer.add(play.segment(draw(integers(1, 4)), draw(integers(0, len(sizes) - 1))))
    return play, buffer

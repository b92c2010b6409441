"""The actor's side of the loop: steps a batch of environments and packs segments."""

import logging
from collections.abc import Sequence

import numpy as np

from muzero_tf import seeding
from muzero_tf.core.acting import rewards
from muzero_tf.core.config import EnvAgentConfig
from muzero_tf.core.contract import ActorOutput, Player, Policy, State
from muzero_tf.envs.info_metrics import by_name
from muzero_tf.envs.vector import batch
from muzero_tf.envs.vector.episodes import MAX_REPLAYED_STEPS, Episodes
from muzero_tf.networks.weights import Weights
from muzero_tf.replay.segment import Segment, side_by_side

_log = logging.getLogger(__name__)


def merged(outputs: Sequence[ActorOutput]) -> ActorOutput:
    """The outputs of several actors as one."""
    segments, env_steps, episodes, metrics, warnings, _ = zip(*outputs, strict=True)
    samples = {tag: np.concatenate([each[tag] for each in metrics], None) for tag in metrics[0]}
    return ActorOutput(side_by_side(segments), sum(env_steps), sum(episodes), samples, warnings[0])


class Collector:
    """Plays with exploration, and starts a new episode wherever one ends."""

    def __init__(
        self,
        policy: Policy,
        envs: batch.EnvBatch,
        config: EnvAgentConfig,
        source: int,
        rng: np.random.Generator,
        info_metrics: str = "",
    ) -> None:
        self._info_metrics = info_metrics
        self._policy = policy
        self._envs = envs
        self._config = config
        self._source = source
        self._rng = rng
        self._horizon = rewards.HorizonWatch(config.discount, envs.size)
        self._episodes = Episodes(envs, self._draw_seeds(envs.size))
        self._memory = policy.initial_memory(envs.size)
        self._has_ended = np.zeros(envs.size, bool)

    @property
    def is_in_first_episodes(self) -> bool:
        """Whether some copy has yet to end an episode, and may still do so."""
        return bool((~self._has_ended & (self._episodes.lengths < MAX_REPLAYED_STEPS)).any())

    def collect(self, weights: Weights, env_steps: int) -> ActorOutput:
        """Plays one segment. `env_steps` is the run's count, for the policy's schedules."""
        self._policy.set_weights(weights)
        # No search tree outlives the segment, so a checkpoint need hold none.
        episodes, player = self._episodes, self._policy.with_simulators(self._envs.environments)
        states, ages, decisions, outcomes = [episodes.state], [], [], []
        memory_before, final_memories = self._memory, []
        returns: list[float] = []
        lengths: list[int] = []
        figures: list[np.ndarray] = []
        pauses = []
        for _ in range(self._config.segment_steps):
            state, seed = states[-1], seeding.draw_stateless_seed(self._rng)
            decision = player.step(
                state.observation,
                state.legal_actions,
                self._memory,
                seed,
                explore=True,
                env_steps=env_steps,
            )
            if self._config.belief_size:
                decision.recorded["belief"] = self._memory[-1]
            self._memory = decision.memory
            ages.append(episodes.lengths.copy())
            pauses.append(self._envs.pausing.copy())
            outcome = episodes.step(decision.action)
            final_memories.append([array[outcome.truncated] for array in decision.memory])
            ended = np.flatnonzero(outcome.terminated | outcome.truncated)
            if len(ended):
                played = ended[~pauses[-1][ended]]
                returns.extend(episodes.returns[played])
                lengths.extend(episodes.lengths[played])
                figures.extend(outcome.figures[played])
                self._has_ended[played] = True
                self._restart(ended, player, may_follow=True)
            decisions.append(decision)
            outcomes.append(outcome)
            states.append(episodes.state)

        before, after = batch.stack(states), batch.stack(outcomes)
        final = batch.take(after, after.truncated)
        segment = Segment(
            observation=before.observation,
            legal_actions=before.legal_actions,
            first=np.array(ages) == 0,
            action=np.array([decision.action for decision in decisions]),
            reward=rewards.for_learning(
                self._config, after.reward, after.terminated, np.array(ages)
            ),
            terminated=after.terminated,
            truncated=after.truncated,
            player_changed=after.to_play != before.to_play[:-1],
            final_observation=final.observation,
            final_legal_actions=final.legal_actions,
            recorded=_stack_by_name([decision.recorded for decision in decisions]),
            source=self._source,
            memory=memory_before,
            final_memory=tuple(map(np.concatenate, zip(*final_memories, strict=True))),
            terminal_observation=batch.take(after, after.terminated).observation,
            paused=np.array(pauses) if self._envs.in_lockstep else None,
            to_play=before.to_play,
            player_rewards=after.player_rewards,
        )
        metrics = _stack_by_name([decision.metrics for decision in decisions])
        metrics |= {"actor/return": np.array(returns), "actor/episode_length": np.array(lengths)}
        metrics |= {f"info/{k}": x for k, x in by_name(self._info_metrics, figures).items()}
        warnings = self._horizon.warnings(after.reward, after.terminated | after.truncated)
        steps = segment.reward.size - int(np.sum(pauses))
        return ActorOutput(segment, steps, len(returns), metrics, warnings)

    def get_state(self) -> State:
        """The random stream, the live episodes and the policy's memory of them."""
        return {
            "rng": self._rng.bit_generator.state,
            "episodes": self._episodes.get_state(),
            "memory": {str(i): array for i, array in enumerate(self._memory)},
        }

    def set_state(self, state: State) -> bool:
        """Plays the live episodes again, and starts new ones where that is not possible.

        Returns whether it was possible for all.
        """
        self._rng.bit_generator.state = state["rng"]
        if self._envs.in_lockstep:
            _log.info("A VectorEnv cannot play its episodes again, so all start anew.")
            return False
        if len(state["episodes"]["seeds"]) != self._envs.size:
            _log.info("The number of environments has changed, so all start new episodes.")
            return False
        self._memory = tuple(state["memory"][str(i)] for i in range(len(self._memory)))
        lost = self._episodes.replay(state["episodes"])
        if len(lost):
            self._restart(lost, self._policy)
        return not len(lost)

    def close(self) -> None:
        """Closes the environments."""
        self._envs.close()

    def _restart(self, rows: np.ndarray, player: Player, may_follow: bool = False) -> None:
        self._episodes.restart(rows, self._draw_seeds(len(rows)), may_follow)
        self._memory = player.forget(self._memory, rows)

    def _draw_seeds(self, count: int) -> list[int]:
        return [seeding.draw_seed(self._rng) for _ in range(count)]


def _stack_by_name(steps: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.array([step[name] for step in steps]) for name in steps[0]}

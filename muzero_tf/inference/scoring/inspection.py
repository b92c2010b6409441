"""`evaluate --video`, `--render` and `--explain`: plays episodes in order to show them."""

import contextlib
import logging
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from muzero_tf import files, seeding
from muzero_tf.agents.lookahead.policy import LookaheadPolicy
from muzero_tf.agents.muzero.policy import MuZeroPolicy
from muzero_tf.core.acting import evaluator
from muzero_tf.core.acting.history import recall
from muzero_tf.envs.opponents.players import Opponent
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.envs.vector.batch import SerialBatch
from muzero_tf.envs.vector.recording import Recording, RecordingBatch
from muzero_tf.errors import UserError
from muzero_tf.inference.acting.experience import Experience
from muzero_tf.inference.config import EvaluateConfig
from muzero_tf.inference.scoring import explanation, lookahead_explanation
from muzero_tf.inference.scoring.search_tree import search_tree
from muzero_tf.inference.snapshot import EnvSnapshot
from muzero_tf.reporting import figures, model_plots
from muzero_tf.reporting.frames import drawing
from muzero_tf.reporting.video import Film
from muzero_tf.reporting.window import Window

_log = logging.getLogger(__name__)


def show(
    config: EvaluateConfig,
    home: Path,
    snapshot: EnvSnapshot,
    source: EnvSource,
    spec: EnvSpec,
    opponent: Opponent | None,
) -> list[str]:
    """Writes what the flags ask for, and returns the paths, which are relative to `home`.

    All show the same first episode.
    """
    if config.explain:
        if not isinstance(snapshot.policy, MuZeroPolicy | LookaheadPolicy):
            agent = snapshot.settings.run.agent
            raise UserError(f"--explain needs --agent=lookahead or muzero; this run is {agent}.")
        if snapshot.policy.needs_simulator:
            raise UserError(
                "--explain draws a learned model, and this run has none. In Python, "
                "plan(observation, simulator=env) tells what its search finds."
            )
        figures.new_figure(1, 1)  # A missing extra is named before the episode is played.
    film = Film(home / files.local_path("video", config.video)) if config.video else None
    with contextlib.ExitStack() as stack:
        watchers = [] if film is None else [film.shoot]
        if config.render:
            watchers.append(stack.enter_context(contextlib.closing(Window(source.name))).shoot)
        source = drawing(source, or_own_window=film is None) if watchers else source
        envs = RecordingBatch(SerialBatch(source, spec, 1), watchers)
        episodes = _play(config, snapshot, envs, opponent, config.video_episodes if watchers else 1)
    with contextlib.chdir(home):
        paths = _explain(config, snapshot, source.name, episodes[0]) if config.explain else []
    if film is not None:
        try:
            film.write()
        except OSError as error:
            raise UserError(
                f"--video={config.video} cannot be written: {error.strerror}."
            ) from None
        paths.append(Path(config.video))
    return [str(path) for path in paths]


def _play(
    config: EvaluateConfig,
    snapshot: EnvSnapshot,
    envs: RecordingBatch,
    opponent: Opponent | None,
    count: int,
) -> list[Recording]:
    with contextlib.closing(envs):
        match = (count, config.shown_steps, seeding.stream(config.seed, "shown episodes"), opponent)
        if evaluator.finish(
            evaluator.play_episodes(snapshot.policy, envs, *match, acting=config.acting)
        ).cut_short:
            _log.info("An episode is shown only up to --shown_steps=%d.", config.shown_steps)
    return envs.episodes


def _explain(
    config: EvaluateConfig, snapshot: EnvSnapshot, env: str, episode: Recording
) -> list[Path]:
    policy, at = snapshot.policy, config.explain_step
    if at >= (length := len(episode.actions)):
        raise UserError(f"--explain_step must be below {length}, the length of this episode.")
    if isinstance(policy, LookaheadPolicy):
        root, chosen, beliefs = lookahead_explanation.explain(policy, episode, at)
    else:
        assert isinstance(policy, MuZeroPolicy)
        shown = tf.nest.map_structure(tf.constant, explanation.states_seen(policy, episode))
        seen = [recall(x.observation, x.memory) for x in shown]
        legal = episode.states[at].legal_actions
        root, chosen = search_tree(policy, seen[at], legal)
        beliefs = explanation.beliefs(policy.model, episode, seen, at)

    def name_action(action: Any) -> str:
        decoded = np.asarray(snapshot.spec.decode_action(action))
        return f"action {np.array2string(decoded, precision=2, threshold=3, edgeitems=1)}"

    folder = files.local_path("explain", config.explain)
    paths = [
        model_plots.draw_tree(
            root, chosen, name_action, f"{env}: the search at step {at}", folder / "tree.png"
        ),
        model_plots.draw_beliefs(
            beliefs, at, f"{env}: the model against one episode", folder / "model.png"
        ),
    ]
    if isinstance(policy, LookaheadPolicy) and snapshot.has_forecasts:
        replay = Experience(snapshot).needed_for("--explain")
        traces = lookahead_explanation.forecasts(policy, replay, episode, at)
        title = f"{env}: the forecast at step {at}, given the actions that followed"
        paths.append(model_plots.draw_forecasts(traces, at, title, folder / "forecast.png"))
    return paths

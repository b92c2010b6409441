"""PRIMA through the whole loop, on two easy tasks."""

import json
import re

import numpy as np
import pytest

import muzero_tf
from muzero_tf import UserError
from muzero_tf.agents.prima import tasks
from tests import runs

pytestmark = pytest.mark.slow

FLAGS = dict(
    agent="prima",
    tasks="has_father",
    people=12,
    channels=8,
    fresh_instances=8,
    steps_per_update=2,
    planner_learning_rate=0.03,
    solved_share=0.9,
    eval_episodes=16,
    eval_every_steps=480,
    log_every_steps=160,
    max_eval_share=1,
    planning_updates=800,
    quiet=True,
)
FAMILY = tasks.draw(tasks.BY_NAME["has_father"], np.random.default_rng(0), 1, 25).relations[
    0, ..., :4
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return muzero_tf.fit(**FLAGS, run_dir=tmp_path_factory.mktemp("prima"))


def test_it_learns_a_short_plan_that_answers_at_another_size(run):
    result = muzero_tf.load(run).answer("has_father", FAMILY.astype(int).tolist())
    assert result.answer.tolist() == FAMILY[..., 0].any(axis=1).tolist()
    assert result.plan.shape == (4, 10) and result.plan.dtype == bool and result.plan.sum() <= 9


def test_it_answers_about_the_smallest_families(run):
    solver, family = muzero_tf.load(run), np.zeros((2, 2, 4), bool)
    family[1, 0, 0] = family[0, 1, 3] = True
    assert solver.answer("has_father", family).answer.tolist() == [False, True]
    assert solver.answer("has_father", family[:1, :1]).answer.tolist() == [False]


def test_it_ends_with_its_planning_and_is_then_left_untouched(run):
    before = runs.contents(run)
    assert run.stop_reason == "planning_updates" and muzero_tf.fit(run_dir=run.run_dir) == run
    assert runs.contents(run) == before


def test_every_metric_is_documented(run):
    text = "".join((runs.ROOT / f"docs/{page}.md").read_text("utf-8") for page in ("prima", "runs"))
    tags = {tag.replace("has_father", "<task>") for _, tag in runs.event_steps(run)}
    assert "<task>/operators" in tags and [tag for tag in tags if f"`{tag}`" not in text] == []


def test_evaluate_reports_each_task_at_any_size(run):
    flags = dict(run_dir=run.run_dir, episodes=5, people=7)
    row = json.loads(runs.run_binary("evaluate", json=True, **flags).stdout)["tasks"]["has_father"]
    assert (row["objects"], row["wholly_right"]) == (7, 1) and "reduce 2>1" in row["plan"]


@pytest.mark.parametrize(
    ("task", "relations", "message"),
    [
        ("has_fater", FAMILY, "Did you mean has_father"),
        ("uncle", FAMILY, "learned has_father, and not uncle"),
        ("has_father", FAMILY[..., 0], "must be [n, n, 4]"),
        ("has_father", FAMILY | FAMILY[..., [1, 0, 3, 2]], "two fathers"),
        (FAMILY, "has_father", "given by its name"),
        ("has_father", 2 * FAMILY, "only 0 and 1"),
        ("has_father", FAMILY & np.array([True, True, False, False]), "both ways"),
        ("has_father", np.broadcast_to(False, (10**6, 10**6, 4)), "GB of memory"),
    ],
)
def test_a_bad_question_is_explained(run, task, relations, message):
    with pytest.raises(UserError, match=re.escape(message)):
        muzero_tf.load(run).answer(task, relations)


@pytest.mark.long
def test_a_resume_after_the_warm_up_changes_nothing(run, tmp_path):
    half = muzero_tf.fit(**FLAGS | dict(max_env_steps=960), run_dir=tmp_path)
    assert runs.metrics(half)[-1]["warmup/finished"] == 1
    assert runs.same_weights(muzero_tf.fit(**FLAGS, max_env_steps=10**6, run_dir=tmp_path), run)


@pytest.mark.usefixtures("without_xla")
@pytest.mark.long
def test_a_stuck_warm_up_starts_again_and_actors_on_ray_search_once_it_ends(tmp_path):
    with pytest.raises(UserError, match="ended in its warm-up"):
        muzero_tf.fit(**FLAGS | dict(warmup_patience=30, max_env_steps=160), run_dir=tmp_path)
    last = runs.metrics(tmp_path)[-1]
    assert last["warmup/attempt"] > 1.5 and last["warmup/finished"] == 0
    run = muzero_tf.fit(run_dir=tmp_path, warmup_patience=999, max_env_steps=800, num_actors=1)
    assert runs.metrics(run)[-1]["has_father_searched/size"] > 0


def test_an_environment_is_refused(tmp_path):
    with pytest.raises(UserError, match="--env needs an agent that plays an environment"):
        muzero_tf.fit(agent="prima", env="CartPole-v1", run_dir=tmp_path)

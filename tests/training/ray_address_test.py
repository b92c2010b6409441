"""Which Ray a run asks for. Nothing is started here."""

import pytest

from muzero_tf import UserError
from muzero_tf.training.config import RunConfig
from muzero_tf.training.ray import session


@pytest.mark.parametrize("url", ["ray://127.0.0.1:10001", "http://127.0.0.1:8265"])
def test_a_url_in_the_variable_is_refused_unless_the_flag_says_otherwise(url, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", url)
    monkeypatch.setattr(session.ray, "init", pytest.fail)
    monkeypatch.setattr(session.ray_startup, "running_cluster", lambda: None)
    for flag, message in [("", "RAY_ADDRESS=.* is a URL"), ("auto", "found no cluster")]:
        cluster = RunConfig(num_actors=1, ray_address=flag).cluster
        with pytest.raises(UserError, match=message), session.connected(cluster, 1):
            pass
    assert RunConfig(num_actors=1, ray_address="local").cluster == ""

"""The private names of Ray that keep it off the network. No Ray is started here."""

import os

import ray
from ray._private import node

from muzero_tf.compat import ray_startup


def test_ray_takes_the_loopback_address_and_nothing_stays_changed():
    variables, start_api_server = dict(os.environ), node.Node.start_api_server
    with ray_startup.offline(loopback=True):
        assert ray.util.get_node_ip_address() == "127.0.0.1"
        assert node.Node.start_api_server is not start_api_server
    assert (dict(os.environ), node.Node.start_api_server) == (variables, start_api_server)


def test_a_cluster_s_address_is_read_from_ray_s_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    assert ray_startup.running_cluster() is None
    (tmp_path / "ray").mkdir()
    (tmp_path / "ray/ray_current_cluster").write_text("127.0.0.1:1234")
    assert ray_startup.running_cluster() == "127.0.0.1:1234"

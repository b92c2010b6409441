"""Keeps a Ray that is started here from contacting outside addresses.

With its defaults, `ray.init` listens on the outward interface, probes a public address and asks
cloud metadata services who hosts it. There is no public switch for all of that.
"""

import contextlib
import os
from collections.abc import Iterator
from unittest import mock

_OFFLINE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # It applies on Linux too.
}

with mock.patch.dict(os.environ, _OFFLINE):  # Ray reads them when it is imported.
    from ray._private import node, ray_constants, utils


@contextlib.contextmanager
def offline(loopback: bool) -> Iterator[None]:
    """Inside, a Ray that is started has no API server, and if `loopback` uses no other address."""
    outward = {} if loopback else {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1"}
    with (
        mock.patch.dict(os.environ, _OFFLINE | outward),  # For the processes that Ray starts.
        # The caller may have imported Ray first, without the variables.
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", not loopback),
        mock.patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
        # That process asks the metadata services, even with the dashboard and statistics off.
        mock.patch.object(node.Node, "start_api_server", lambda *_, **__: None),
    ):
        yield


def running_cluster() -> str | None:
    """The address of the cluster that `ray start` began on this machine, if there is one."""
    return utils.read_ray_address()

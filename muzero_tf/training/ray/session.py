"""Starts a private Ray, or joins a cluster."""

import contextlib
import ipaddress
import logging
import os
import signal
import socket
import threading
import urllib.parse
from collections.abc import Iterator
from typing import Any
from unittest import mock

import psutil
import ray

from muzero_tf.compat import ray_startup
from muzero_tf.envs.hangs import reaper
from muzero_tf.envs.vector.subprocesses import python_path_to_package
from muzero_tf.errors import UserError

# Only segments and weights in flight live there. Ray's default takes 30% of memory.
SMALLEST_OBJECT_STORE = 128 * 2**20

_log = logging.getLogger(__name__)


@contextlib.contextmanager
def ray_settings(loopback: bool = True) -> Iterator[None]:
    """The settings of a Ray that is started inside, and of its workers."""
    # Ray lowers its workers' priority, and on a busy machine the learner would wait for them.
    variables = {"RAY_worker_niceness": "0", **ray_startup.variables(loopback)}
    with (
        ray_startup.offline(loopback),
        mock.patch.dict(os.environ, variables | python_path_to_package()),
    ):
        yield


@contextlib.contextmanager
def connected(address: str, num_cpus: int, bytes_in_flight: int = 0) -> Iterator[bool]:
    """Joins the cluster at `address`, or without one starts a Ray that ends with this context.

    A Ray that the calling program has initialised is used as it is, and left running. The
    context's value is whether the Ray is private.
    """
    if ray.is_initialized():
        yield False
        return
    if address:
        address, loopback = _reach(address)
        _log.info("Joining the Ray cluster at %s.", address)
        options: dict[str, Any] = {"address": address}
    else:
        loopback = True
        options = {
            "address": "local",
            "include_dashboard": False,
            "num_cpus": num_cpus,
            "object_store_memory": SMALLEST_OBJECT_STORE + bytes_in_flight,
        }
    with ray_startup.offline(loopback), contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            # `ray.init` replaces this handler, and `ray.shutdown` does not put it back.
            handler = signal.getsignal(signal.SIGTERM) or signal.SIG_DFL
            stack.callback(signal.signal, signal.SIGTERM, handler)
        reaping = stack.enter_context(contextlib.ExitStack())  # It ends after the shutdown.
        stack.callback(ray.shutdown)
        others = set(psutil.Process().children(recursive=True))
        try:
            with ray_settings(loopback):  # The caller's code must not see these variables.
                ray.init(logging_level=logging.ERROR, **options)
        except ConnectionError as error:
            if not address:
                raise
            raise UserError(f"--ray_address={address}: {error}") from None
        if not address:
            started = set(psutil.Process().children(recursive=True)) - others
            reaping.enter_context(reaper.watching(started))
        yield not address


def _reach(address: str) -> tuple[str, bool]:
    """Returns `host:port`, and whether it is on loopback. Ray would retry for minutes."""
    inherited = os.environ.get("RAY_ADDRESS", "")
    given = f"RAY_ADDRESS={address}" if address == inherited else f"--ray_address={address}"
    remedy = "--ray_address=local starts a private Ray."
    if "://" in address:
        raise UserError(
            f"{given} is a URL, but the learner must run on a node of the cluster. Start it there "
            f"with `ray job submit`, or give --ray_address the head's host:port. {remedy}"
        )
    if address == "auto":
        is_head = inherited not in ("auto", "local") and "://" not in inherited
        address = (is_head and inherited) or ray_startup.running_cluster() or ""
        if not address:
            raise UserError(f"{given} found no cluster on this machine. Give host:port. {remedy}")
    try:
        parts = urllib.parse.urlsplit(f"//{address}")
        if not (parts.hostname and parts.port) or parts.path:
            raise ValueError(address)
        with socket.create_connection((parts.hostname, parts.port), timeout=10) as connection:
            return address, ipaddress.ip_address(connection.getpeername()[0]).is_loopback
    except ValueError:
        raise UserError(f"{given} must be auto, local, or the head's host:port.") from None
    except OSError as error:
        raise UserError(f"{given}: no cluster answers there ({error}). {remedy}") from None

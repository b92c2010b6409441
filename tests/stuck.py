"""An environment that hangs, and programs that step it."""

import contextlib
import copy
import ctypes
import functools
import signal
import time

from muzero_tf.envs import source
from muzero_tf.envs.discovery import discover_spec
from muzero_tf.envs.environment import Environment
from muzero_tf.envs.hangs import watchdog
from muzero_tf.envs.hangs.limits import Limits
from muzero_tf.envs.vector.subprocesses import SubprocessBatch
from tests.tiny_envs import Drift


def retrying():
    while True:
        with contextlib.suppress(Exception):
            time.sleep(1000)


def deaf(library=ctypes.CDLL):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGURG, signal.SIGTERM])
    library(None).sleep(1000)


def holding_the_lock():
    deaf(ctypes.PyDLL)


class Stuck(Drift):
    """Hangs in `call`, once that has been made `after` times. Each step takes `seconds`."""

    jammed = False  # Whether every step hangs.

    def __init__(self, call="step", after=0, how="retrying", seconds=0):
        super().__init__()
        self.call, self.after, self.how, self.seconds = call, after, how, seconds
        self.enter("make")

    def enter(self, call):
        self.after -= call == self.call
        if (call == self.call and self.after < 0) or (call == "step" and self.jammed):
            print("stuck", flush=True)
            globals()[self.how]()

    def reset(self, *, seed=None, options=None):
        self.enter("reset")
        return super().reset(seed=seed)

    def step(self, action):
        self.enter("step")
        time.sleep(self.seconds)
        return super().step(action)

    def clone(self):
        self.enter("clone")
        return copy.deepcopy(self)

    def close(self):
        self.enter("close")


def step_watched(how, seconds):
    signal.signal(signal.SIGTERM, lambda *_: None)  # As in a run.
    with watchdog.watching(Limits(seconds)):
        watchdog.current().rescue = lambda: print("saved", flush=True)
        Environment(source.find(functools.partial(Stuck, how=how))).step(0)


def step_in_a_subprocess(how):
    found = source.find(functools.partial(Stuck, how=how))
    SubprocessBatch(found, discover_spec(found), 1, 1).step([0], [0])

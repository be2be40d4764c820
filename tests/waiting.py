"""Waiting on other processes."""

import os
import random
import time

KILLS = int(os.environ.get("CLOFAI_KILLS", "4"))


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def until_a_random_moment(victim, whole, seed):
    """Of a run that is on its way to being as `whole` is."""
    moment = random.Random(seed)
    size = moment.uniform(0, 0.8) * whole.log.stat().st_size
    until(lambda: victim.log.exists() and victim.log.stat().st_size > size)
    time.sleep(moment.uniform(0, 0.02))

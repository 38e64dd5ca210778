"""Jobs for the supervised process, which must be able to import them."""

import os

from blasmatrix.perf import probe


def arena_after(site, staged, loops, count):
    probe.HostProbe(site, staged, loops, os.sched_getaffinity(0)).sample(count, warm=False)
    return bytes(site.arena)

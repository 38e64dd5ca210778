"""Faults of real queue layers. Each is a job that plants one in the supervised process."""

import ctypes
import gc
import os
import threading
import time
from functools import partial

from blasmatrix.execute.trials import ordering
from blasmatrix.execute.trials.rig import Rig
from blasmatrix.queues.base import Handle
from blasmatrix.queues.lanes import Lane
from queues.simulated import SimulatedHandle


def impatient(_site):
    """No fault: it shortens the tests of those that make a gate time out."""
    ordering.PATIENCE = (0.05,)


def lanes(site):
    return [lane for queue in site.queues(3) for lane in queue.lanes]


def rebind(site, handle, stream):
    if isinstance(handle, SimulatedHandle):
        handle.stream = stream
    else:
        symbol = site.backend.management.set_stream
        site.backend.library.function(symbol, "int(uintptr_t, uintptr_t)")(handle.address, stream)


def replace_submit(site, submit):
    for lane in lanes(site):
        lane.submit = partial(submit, lane.submit)


def dependency_ignored(site):
    replace_submit(site, lambda submit, work, after=(), record=True: submit(work, (), record))


def last_dependency_ignored(site):
    def faulty(submit, work, after=(), record=True):
        return submit(work, after[:1], record)

    replace_submit(site, faulty)


def event_recorded_early(site):
    def faulty(submit, work, after=(), record=True):
        event = submit(lambda _: None, after, record)
        submit(work, (), False)
        return event

    replace_submit(site, faulty)


def wrong_stream(site):
    site.kept["other"] = other = site.device.stream()
    for lane in lanes(site):
        rebind(site, lane.handle, other.native)


def default_stream(site):
    for lane in lanes(site):
        rebind(site, lane.handle, site.device.default_stream().native)


def host_task_does_not_wait(site):
    def run(lane, work, after):
        for event in after:
            event.wait()
        Lane.submit(lane, work, record=False)

    for lane in lanes(site):
        lane._run = partial(run, lane)


def handle_shared(site):
    """One handle, given the right stream before each call: sound until two threads use it."""
    shared = lanes(site)[0].handle

    class Borrowed(Handle):
        def __init__(self, stream):
            self.stream = stream

        def bind(self, native, interface):
            rebind(site, shared, self.stream)
            return shared.bind(native, interface)

    for lane in lanes(site):
        lane.handle = Borrowed(lane.stream.native)


def around_each_call(site, wrap):
    for lane in lanes(site):

        def bind(native, interface, bind=lane.handle.bind, lane=lane):
            return partial(wrap, lane.stream, bind(native, interface))

        lane.handle.bind = bind


def enqueue_blocks(site):
    around_each_call(site, lambda stream, call, *row: call(*row) or stream.wait())


def waits_for_default_stream(site):
    def wrap(stream, call, *row):
        stream.after(site.device.default_stream().record())
        return call(*row)

    around_each_call(site, wrap)


def runs_at_capture(site):
    for lane in lanes(site):
        lane.stream.capture = lambda commands: commands() or (lambda: None)


def events_leak(site):
    kept = []
    replace_submit(site, lambda submit, *arguments: kept.append(submit(*arguments)) or kept[-1])


def leak_into_freed_memory(site):
    """As after compiling kernels, the heap has room that is resident already."""
    libc = ctypes.CDLL(None)
    libc.calloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]

    def plant(handle):  # On the calling thread, which has a heap of its own.
        blocks = [ctypes.memset(libc.calloc(1, 2000), 1, 2000) for _ in range(20_000)]
        for block in blocks[::2]:
            libc.free(block)
        handle.bind = lambda native, interface: lambda *row: libc.calloc(1, 8) and native(*row)

    (queue,) = site.queues()
    queue.submit(plant)
    queue.wait()


def handles_leave_cycles(site):
    """No fault: so does pyopencl, for each kernel. The collector frees them, but seldom runs."""
    gc.set_threshold(100_000)

    def make(stream, make=site.backend.handle):
        cycle = [[] for _ in range(100)]
        cycle.append(cycle)
        return make(stream)

    site.backend.handle = make


def handles_leak(site):
    site.queues()

    def make(stream, make=site.backend.handle):
        if site.backend.device == "host":
            os.open(os.devnull, os.O_RDONLY)
        handle = make(stream)
        handle.close = lambda: None
        return handle

    site.backend.handle = make


def last_lane_drops_work(site):
    lane = site.queues()[0].lanes[-1]
    lane.handle.bind = lambda native, interface: lambda *row: None


def clears_its_result_then_waits(site):
    """No fault: so do cuBLAS's reductions to the host. Here the result is dasum's last argument."""

    def wrap(stream, call, *row):
        ctypes.memset(row[-1], 0, 8)
        call(*row)
        stream.wait()

    around_each_call(site, wrap)


def first_caller_lags(site):
    """No fault: on a shared GPU a kernel may wait for its time slice while a copy goes ahead."""
    first = threading.local()
    site.together([partial(setattr, first, "caller", True)])

    def bind(handle, native, interface):
        def call(*row):
            if hasattr(first, "caller"):
                time.sleep(0.01)
                handle.stream.enqueue(partial(time.sleep, 0.05))
            handle.stream.enqueue(partial(native, *row))

        return call

    for lane in lanes(site):
        lane.handle.bind = partial(bind, lane.handle)


def among_threads(site, program):
    trials = ordering.Trials(Rig(site, program, 3), blocks=False)
    trials.among_threads(3)
    return trials.outcome.problems

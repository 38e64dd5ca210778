"""Faults of real queue layers. Each function plants one in the driver."""

import ctypes
import gc
import os
import threading
import time
from functools import partial

from blasmatrix.driver.ordering import OrderingTrials
from blasmatrix.messages import TryOrdering
from blasmatrix.queues.base import Handle
from blasmatrix.queues.lanes import Lane
from queues.simulated import SimulatedHandle


def lanes(library):
    return [lane for queue in library.queues(3) for lane in queue.lanes]


def rebind(library, handle, stream):
    if isinstance(handle, SimulatedHandle):
        handle.stream = stream
    else:
        symbol = library.backend.management.set_stream
        library.backend.library.function(symbol, "int(uintptr_t, uintptr_t)")(
            handle.address, stream
        )


def replace_submit(library, submit):
    for lane in lanes(library):
        lane.submit = partial(submit, lane.submit)


def dependency_ignored(library):
    replace_submit(library, lambda submit, work, after=(), record=True: submit(work, (), record))


def last_dependency_ignored(library):
    def faulty(submit, work, after=(), record=True):
        return submit(work, after[:1], record)

    replace_submit(library, faulty)


def event_recorded_early(library):
    def faulty(submit, work, after=(), record=True):
        event = submit(lambda _: None, after, record)
        submit(work, (), False)
        return event

    replace_submit(library, faulty)


def wrong_stream(library):
    library.other = other = library.device.stream()
    for lane in lanes(library):
        rebind(library, lane.handle, other.native)


def default_stream(library):
    for lane in lanes(library):
        rebind(library, lane.handle, library.device.default_stream().native)


def host_task_does_not_wait(library):
    def run(lane, work, after):
        for event in after:
            event.wait()
        Lane.submit(lane, work, record=False)

    for lane in lanes(library):
        lane._run = partial(run, lane)


def handle_shared(library):
    """One handle, given the right stream before each call: sound until two threads use it."""
    shared = lanes(library)[0].handle

    class Borrowed(Handle):
        def __init__(self, stream):
            self.stream = stream

        def bind(self, native, interface):
            rebind(library, shared, self.stream)
            return shared.bind(native, interface)

    for lane in lanes(library):
        lane.handle = Borrowed(lane.stream.native)


def around_each_call(library, wrap):
    for lane in lanes(library):

        def bind(native, interface, bind=lane.handle.bind, lane=lane):
            return partial(wrap, lane.stream, bind(native, interface))

        lane.handle.bind = bind


def enqueue_blocks(library):
    around_each_call(library, lambda stream, call, *row: call(*row) or stream.wait())


def waits_for_default_stream(library):
    def wrap(stream, call, *row):
        stream.after(library.device.default_stream().record())
        return call(*row)

    around_each_call(library, wrap)


def runs_at_capture(library):
    for lane in lanes(library):
        lane.stream.capture = lambda commands: commands() or (lambda: None)


def events_leak(library):
    kept = []
    replace_submit(library, lambda submit, *arguments: kept.append(submit(*arguments)) or kept[-1])


def leak_into_freed_memory(library):
    """As after compiling kernels, the heap has room that is resident already."""
    libc = ctypes.CDLL(None)
    libc.calloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]

    def plant(handle):  # On the calling thread, which has a heap of its own.
        blocks = [ctypes.memset(libc.calloc(1, 2000), 1, 2000) for _ in range(20_000)]
        for block in blocks[::2]:
            libc.free(block)
        handle.bind = lambda native, interface: lambda *row: libc.calloc(1, 8) and native(*row)

    queue = library.queue
    queue.submit(plant)
    queue.wait()


def handles_leave_cycles(library):
    """No fault: so does pyopencl, for each kernel. The collector frees them, but seldom runs."""
    gc.set_threshold(100_000)

    def make(stream, make=library.backend.handle):
        cycle = [[] for _ in range(100)]
        cycle.append(cycle)
        return make(stream)

    library.backend.handle = make


def others_take_device_memory(library):
    """No fault: other workers on a GPU load kernels all the time."""
    library.device.memory_in_use = time.monotonic_ns


def handles_take_device_memory(library):
    streams = []

    def make(stream, make=library.backend.handle):
        streams.append(None)
        return make(stream)

    library.backend.handle = make
    library.device.memory_in_use = streams.__len__


def handles_leak(library):
    library.queues(1)

    def make(stream, make=library.backend.handle):
        if library.backend.device == "host":
            os.open(os.devnull, os.O_RDONLY)
        handle = make(stream)
        handle.close = lambda: None
        return handle

    library.backend.handle = make


def last_lane_drops_work(library):
    lane = library.queue.lanes[-1]
    lane.handle.bind = lambda native, interface: lambda *row: None


def clears_its_result_then_waits(library):
    """No fault: so do cuBLAS's reductions to the host. Here the result is dasum's last argument."""

    def wrap(stream, call, *row):
        ctypes.memset(row[-1], 0, 8)
        call(*row)
        stream.wait()

    around_each_call(library, wrap)


def first_caller_lags(library):
    """No fault: on a shared GPU a kernel may wait for its time slice while a copy goes ahead."""
    first = threading.local()
    library.together([partial(setattr, first, "caller", True)])

    def bind(handle, native, interface):
        def call(*row):
            if hasattr(first, "caller"):
                time.sleep(0.01)
                handle.stream.enqueue(partial(time.sleep, 0.05))
            handle.stream.enqueue(partial(native, *row))

        return call

    for lane in lanes(library):
        lane.handle.bind = partial(bind, lane.handle)


def among_threads(library, block):
    trials = OrderingTrials(library, TryOrdering(block))
    trials.among_threads(3)
    return trials.problems

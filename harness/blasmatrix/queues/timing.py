"""Times work on the device that runs it."""

import time
from collections.abc import Callable
from functools import partial

from blasmatrix.queues.base import Handle, Submission
from blasmatrix.queues.modes import Graph, Queue
from blasmatrix.queues.timed_gate import TimedGate


def timer(queue: Queue, work: Submission) -> Callable[[float], tuple[float, float]]:
    """Each call of the result runs `work` once, and gives its seconds on the device and the host.

    The stream is stalled until the work is enqueued, but for no more seconds than the argument
    says, so that the device need not wait for the host.
    """
    graph = queue.capture(work) if isinstance(queue, Graph) else None
    submit = partial(Queue.submit, queue) if graph else queue.submit

    def run(hold_seconds: float) -> tuple[float, float]:
        seconds = []

        def timed(handle: Handle) -> None:
            stream = queue.stream_of(handle)
            with TimedGate(queue.device, hold_seconds) as gate:
                if hold_seconds and queue.device.native_enqueue:
                    gate.hold(stream)
                stop = stream.stopwatch()
                start = time.perf_counter()
                if graph:
                    graph()
                else:
                    work(handle)
                on_host = time.perf_counter() - start
                read = stop()
            seconds.append((read(), on_host))

        submit(timed)
        queue.wait()
        return seconds[0]

    return run

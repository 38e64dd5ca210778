"""Jobs that plant a fault in the supervised process, or look at what a library is given."""

from blasmatrix.queues.base import Handle


def dependency_dropped(site):
    for lane in site.queues()[0].lanes:
        lane.stream.after = lambda event: None


def stale_event(site):
    """The library's event covers none of its work, as if it were that of an earlier kernel."""
    for lane in site.queues()[0].lanes:
        early = lane.stream.record()
        lane.handle.take_event = lambda early=early: early


def gives_own_events(site, program):
    from blasmatrix.execute import runner

    (queue,), function, taken = site.queues(), site.function(program.prototype), []

    def work(handle: Handle):
        handle.bind(function, program.interface)(*row)
        taken.extend([handle.take_event(), handle.take_event()])

    with runner.on_device(site, program) as address:
        (row,) = runner.arguments(site, program, address, [0])
        queue.submit(work)
        queue.wait()
    return [event is not None for event in taken]

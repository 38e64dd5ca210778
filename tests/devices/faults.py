"""Functions that plant a fault in the driver, or look at what a library is given."""

from blasmatrix.driver.bound import BoundBlock, upload


def dependency_dropped(library):
    for lane in library.queue.lanes:
        lane.stream.after = lambda event: None


def stale_event(library):
    """The library's event covers none of its work, as if it were that of an earlier kernel."""
    for lane in library.queue.lanes:
        early = lane.stream.record()
        lane.handle.take_event = lambda early=early: early


def gives_own_events(library, block):
    memory, taken = library.arena.view(block.size)[: block.size], []
    address = upload(library.device, memory, block.tables)
    bound = BoundBlock(library, block, memory, address).placed()

    def work(handle):
        bound.caller(handle)(0)
        taken.extend([handle.take_event(), handle.take_event()])

    library.queue.submit(work)
    library.queue.wait()
    return [event is not None for event in taken]

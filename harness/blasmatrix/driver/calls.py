"""Makes a block's calls through the queue, with one upload and one download."""

from collections.abc import Callable
from functools import partial
from time import perf_counter

from blasmatrix import linux
from blasmatrix.driver.bound import BoundBlock, start_upload
from blasmatrix.driver.library import LoadedLibrary
from blasmatrix.messages import IDLE, Block, BlockRan, RunBlock, SlotUse
from blasmatrix.queues.base import Event, Handle
from blasmatrix.queues.modes import Queue

# Concurrent callers keep calling for this many seconds, so that they overlap even on one core.
_OVERLAP = 0.006
# Makes the call of that index.
Caller = Callable[[int], None]


def run_block(library: LoadedLibrary, request: RunBlock) -> BlockRan:
    block = library.block = request.block or library.block
    memory = library.arena.view(block.size)[: block.size]
    queues = library.queues(block.callers)
    finished: list[Event] = []

    def submit(caller: int) -> None:
        queue = queues[caller]
        for number, piece in enumerate(_pieces(block, queue, caller, len(request.chosen))):
            thread = caller if queue.ordered else caller + number
            queue.submit(partial(calls.make, piece, thread), uploaded)
        if queue.path == "native":
            finished.extend(queue.barrier())
        else:
            queue.wait()

    address, uploaded = start_upload(library.device, memory, block.tables)
    calls = _Calls(BoundBlock(library, block, memory, address, request.chosen))
    if block.callers > 1 or not queues[0].ordered:
        library.backend.set_threads(block.threads)  # It must not change while a call runs.
    if block.callers > 1:
        library.together([partial(submit, caller) for caller in range(block.callers)])
    else:
        submit(0)
    library.device.download_after(finished, memory, block.split)
    for queue in queues:
        queue.wait()
    return BlockRan(calls.bound.refusals, calls.float_state)


def _pieces(block: Block, queue: Queue, caller: int, count: int) -> list[slice]:
    """Enough submissions to use every stream and to put events between calls, but no more."""
    # Each host task costs a wait. The slot holds one operand, so its calls must never overlap.
    if block.callers > 1 or block.slot or (queue.ordered and queue.path != "native"):
        return [slice(caller, None, block.callers)]
    step = -(-count // 3) or 1
    return [slice(first, first + step) for first in range(0, count, step)]


class _Calls:
    """Makes the calls of each submission: from the loop in C where it can, else one by one."""

    def __init__(self, bound: BoundBlock) -> None:
        self.bound, self.float_state = bound, ""
        library, block = bound.library, bound.block
        plain = isinstance(bound.chosen, range) and block.callers == 1 and not block.slot
        # A handle that does anything to its calls must see each of them.
        plain = plain and type(library.queue.lanes[0].handle) is Handle
        self._loop = library.call_loop(block.prototype) if plain else None
        if not self._loop:
            bound.placed()

    def make(self, piece: slice, thread: int, handle: Handle) -> None:
        bound, progress = self.bound, self.bound.library.progress
        bound.library.backend.set_threads(bound.block.threads)
        before = _float_state()
        if self._loop:
            rows = range(bound.block.count)[piece]
            statuses = self._loop.each(bound.columns, rows, linux.address_of(progress[thread:]))
            for index, status in statuses.items():
                bound.refused(index, status)
        else:
            call = self._caller(handle)
            for index in bound.chosen[piece]:
                progress[thread] = index  # This names the call if the process dies.
                call(index)
        for what, state in _float_state().items():
            if state != before[what]:
                self.float_state = what
        if bound.block.callers > 1:
            progress[thread] = IDLE

    def _caller(self, handle: Handle) -> Caller:
        bound, block = self.bound, self.bound.block
        call = bound.caller(handle)
        if block.slot:
            return partial(_call_in_slot, bound, block.slot, call)
        if block.outputs and bound.library.backend.device == "host":
            return partial(_call_repeatedly, bound, call)
        return call


def _call_in_slot(bound: BoundBlock, use: SlotUse, call: Caller, index: int) -> None:
    arena, slot = bound.memory, bound.library.slot(use.size)
    guarded, origin = slot.bytes, slot.size if use.at_end else 0
    for source, target, size in use.moves[index]:
        guarded[origin + target : origin + target + size] = arena[source : source + size]
    call(index)
    if use.written:
        for source, target, size in use.moves[index]:
            arena[source : source + size] = guarded[origin + target : origin + target + size]


def _call_repeatedly(bound: BoundBlock, call: Caller, index: int) -> None:
    """Make the call again and again from the same start. If results differ, leave the odd one."""
    views = [bound.memory[start:end] for start, end in bound.block.outputs[index]]
    start = [view.tobytes() for view in views]
    deadline = perf_counter() + _OVERLAP * bound.block.callers / len(bound.chosen)

    def put(contents: list[bytes]) -> None:
        for view, content in zip(views, contents, strict=True):
            view[:] = content

    def attempt() -> list[bytes]:
        put(start)
        call(index)
        return [view.tobytes() for view in views]

    first = attempt()
    while perf_counter() < deadline:
        if (later := attempt()) != first:
            put(later if attempt() == first else first)
            break


def _float_state(one: float = 1.0, subnormal: float = 5e-324) -> dict[str, object]:
    """This thread's floating-point state, under what to say if it has changed."""
    sums = one + 1e-17, one - 1e-17, 2.0 * subnormal * 1e300
    return {
        "it left values on the x87 register stack, or another x87 control word": linux.x87_state(),
        "it left another rounding direction set, or subnormals flushed to zero": sums,
    }

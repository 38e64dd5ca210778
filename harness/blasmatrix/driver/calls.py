"""Makes a block's calls through the queue, with one upload and one download."""

from collections.abc import Callable, Sequence
from functools import partial
from time import perf_counter
from typing import Any

from blasmatrix import linux
from blasmatrix.driver import crowd, dirty, hollow
from blasmatrix.driver.bound import BoundBlock, bound_to_scratch, start_upload
from blasmatrix.driver.jobs import Jobs, require_address_space
from blasmatrix.driver.library import LoadedLibrary
from blasmatrix.messages import (
    IDLE,
    Block,
    BlockRan,
    Crowd,
    Dirty,
    GuardedOperand,
    Hollow,
    ListLaunches,
    RunBlock,
    TiledOperands,
)
from blasmatrix.queues.base import Event, Handle, Launch, Stream
from blasmatrix.queues.modes import Queue

# Concurrent callers keep calling for this many seconds, so that they overlap even on one core.
_OVERLAP = 0.006
# Makes the call of that index.
Caller = Callable[[int], None]
_FEW_THREADS = 64
_CONTEXTS: dict[type, Callable[[Jobs, Any, Sequence[int]], BlockRan]] = {
    Crowd: crowd.run,
    Dirty: dirty.run,
    Hollow: hollow.run,
}


def run_block(library: LoadedLibrary, request: RunBlock) -> BlockRan:
    block = library.block = request.block or library.block
    memory = library.arena.view(block.size)[: block.size]
    if block.threads > _FEW_THREADS:
        require_address_space()
    if block.context:
        run = _CONTEXTS[type(block.context)]
        return run(Jobs(library, block, memory), block.context, request.chosen)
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

    if block.guarded:
        _back(library, block.guarded)
    scratch = library.device.scratch(block.tiled.size) if block.tiled else 0
    address, uploaded = start_upload(library.device, memory, block.tables, scratch)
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
    return BlockRan(calls.bound.refusals, calls.float_state, calls.bound.declined)


def list_launches(library: LoadedLibrary, request: ListLaunches) -> list[list[Launch]]:
    lane, bound = library.capturing_lane, bound_to_scratch(library, request.block)
    launches = []

    def capture(handle: Handle) -> None:
        call = bound.caller(handle)
        for index in bound.chosen:
            library.progress[0] = index
            launches.append(lane.stream.launches(partial(call, index)))

    lane.submit(capture, record=False)
    return launches


def _pieces(block: Block, queue: Queue, caller: int, count: int) -> list[slice]:
    """Enough submissions to use every stream and to put events between calls, but no more."""
    take_turns = block.guarded or block.tiled  # Their operands all lie in one place.
    # Each host task costs a wait.
    if block.callers > 1 or take_turns or (queue.ordered and queue.path != "native"):
        return [slice(caller, None, block.callers)]
    step = -(-count // 3) or 1
    return [slice(first, first + step) for first in range(0, count, step)]


class _Calls:
    """Makes the calls of each submission: from the loop in C where it can, else one by one."""

    def __init__(self, bound: BoundBlock) -> None:
        self.bound, self.float_state = bound, ""
        library, block = bound.library, bound.block
        plain = isinstance(bound.chosen, range) and block.callers == 1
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
            rows, guarded = bound.chosen[piece], bound.block.guarded
            assert isinstance(rows, range)
            at, back = linux.address_of(progress[thread:]), bool(guarded and guarded.written)
            statuses = self._loop.each(bound.columns, rows, at, bound.moves, back)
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
        if block.guarded:
            call = _guarding(bound, block.guarded, bound.library.queue.stream_of(handle), call)
        if block.tiled:
            call = _tiling(bound, block.tiled, bound.library.queue.stream_of(handle), call)
        if block.outputs and bound.library.backend.device == "host":
            return partial(_call_repeatedly, bound, call)
        return call


def _guarding(bound: BoundBlock, guarded: GuardedOperand, stream: Stream, call: Caller) -> Caller:
    """`call`, with the operand moved to the guarded region for it."""

    def guarded_call(index: int) -> None:
        move = (base + column[index] for base, column in bound.moves)
        home, away, size, lines, pitch, far_pitch = move
        stream.move(away, home, size, lines, (far_pitch, pitch))
        call(index)
        if guarded.written:
            stream.move(home, away, size, lines, (pitch, far_pitch))

    return guarded_call


def _back(library: LoadedLibrary, guarded: GuardedOperand) -> None:
    region = library.guarded_region(guarded.size)
    origin = region.size if guarded.at_end else 0
    spans = (
        (origin + target + line * pitch, size)
        for _, target, size, lines, _, pitch in zip(*guarded.moves, strict=True)
        for line in range(lines)
    )
    region.back(spans, guarded.written)


def _tiling(bound: BoundBlock, tiled: TiledOperands, stream: Stream, call: Caller) -> Caller:
    """`call`, with its operands made before it and checked after it."""

    def tiled_call(index: int) -> None:
        stream.run_on_tiles("fill", *tiled.stretches[index])
        call(index)
        if index not in bound.refusals and index not in bound.declined:
            stream.run_on_tiles("compare", *tiled.stretches[index])

    return tiled_call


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

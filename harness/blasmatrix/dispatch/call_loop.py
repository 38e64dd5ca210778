"""Generated C that makes calls in a row, since a call from Python costs a microsecond.

The same loop makes each call of a block once, for the checks, or one call many times, for timing.
"""

import ctypes
import hashlib
from array import array
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from blasmatrix.dispatch.prototype import Native, Prototype
from blasmatrix.dispatch.rt import (
    PAIRS_IN_C,
    Library,
    entry_point,
    flat_status,
    flat_types,
    returned_type,
    value_type,
)
from blasmatrix.toolchain import Toolchain

# Each column is a base, and the numbers to add to it.
Columns = Sequence[tuple[int, Sequence[Any]]]
_PRELUDE = f"""#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <time.h>
{PAIRS_IN_C}
struct column {{ uint64_t values; int64_t base; }};
struct control {{ uint64_t function, returns, columns, progress, moves, moves_back; int64_t next, stop, timed; double seconds; }};
#define INTEGER(AT) (columns[AT].base + ((int64_t *)(uintptr_t)columns[AT].values)[i])
#define REAL(AT, I) (((double *)(uintptr_t)columns[AT].values)[I])
static double now(void) {{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}}
__attribute__((noinline)) static void move(uint64_t moves, int64_t i, int back) {{
    const struct column *columns = (void *)(uintptr_t)moves;
    for (int64_t line = 0; line < INTEGER(3); line++) {{
        void *home = (void *)(uintptr_t)(INTEGER(0) + line * INTEGER(4));
        void *away = (void *)(uintptr_t)(INTEGER(1) + line * INTEGER(5));
        memcpy(back ? home : away, back ? away : home, INTEGER(2));
    }}
}}
"""  # noqa: E501
_LOOP = """(struct control *c) {{
    const struct column *columns = (void *)(uintptr_t)c->columns;
    void *function = (void *)(uintptr_t)c->function;
    int status = 0, returns = c->returns;
    for (; c->next < c->stop && !status; c->next++) {{
        int64_t i = *(volatile int64_t *)(uintptr_t)c->progress = c->next;
        {arguments}
        if (!c->timed) {{
            if (c->moves) move(c->moves, i, 0);
            {call}
            if (c->moves_back) move(c->moves_back, i, 1);
            continue;
        }}
        {keep}
        double start = now();
        for (int64_t left = c->timed; left && !status; left--) {{ {call} {restore} }}
        c->seconds = now() - start;
    }}
    return status;
}}
"""


class _Control(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint64) for name in ("function", "returns", "columns", "progress")),
        *((name, ctypes.c_uint64) for name in ("moves", "moves_back")),
        *((name, ctypes.c_int64) for name in ("next", "stop", "timed")),
        ("seconds", ctypes.c_double),
    )


def build(prototypes: Iterable[Prototype], toolchain: Toolchain) -> Path:
    """One loop for each signature, so that a build serves every library with those."""
    bodies = sorted(set(map(_body, prototypes)))
    text = _PRELUDE + "".join(f"int {_name(body)}{body}" for body in bodies)
    return toolchain.build(text, flags=["-O1"])


class CallLoop:
    """The loop over one function."""

    def __init__(self, loops: Library, prototype: Prototype, function: Native) -> None:
        self._loop = loops.function(_name(_body(prototype)), "int(uintptr_t)")
        self._function, self._returns = entry_point(function)

    @staticmethod
    def can_call(function: Native) -> bool:
        return bool(entry_point(function)[0])

    def each(
        self, columns: Columns, rows: range, progress: int, moves: Columns = (), back: bool = False
    ) -> dict[int, int]:
        """Make each call once, and return the statuses that are not 0.

        Each call's index is first stored at the address `progress`. `moves` are the columns of a
        guarded operand, which is copied to its place before each call, and maybe `back` after it.
        """
        table, statuses = _Table(columns), {}
        control = self._control(table, progress, rows)
        if moves:
            moving = _Table(moves)
            control.moves, control.moves_back = moving.address, moving.address if back else 0
        while status := self._loop(ctypes.addressof(control)):
            statuses[control.next - 1] = status
        return statuses

    def timed(self, row: Sequence[Any]) -> "TimedCall":
        table = _Table([(0, [value]) for value in row])
        return TimedCall(self._loop, self._control(table, table.spare, range(1)), table)

    def _control(self, table: "_Table", progress: int, rows: range) -> _Control:
        return _Control(
            self._function, self._returns, table.address, progress, next=rows.start, stop=rows.stop
        )


class TimedCall:
    """One call, ready to be repeated between two readings of the clock."""

    def __init__(self, loop: Native, control: _Control, table: "_Table") -> None:
        self._loop, self._control, self._table = loop, control, table

    def __call__(self, times: int) -> tuple[int | None, float]:
        """The first status that is not 0, and the seconds that all the calls took."""
        self._control.next, self._control.timed = 0, times
        return self._loop(ctypes.addressof(self._control)), self._control.seconds

    def as_job(self) -> tuple[int, int]:
        """The addresses of a C function and of its argument, which together make the call once."""
        self._control.next = self._control.timed = 0
        return entry_point(self._loop)[0], ctypes.addressof(self._control)

    def redirect(self, stand_in: int) -> int:
        """Call the function at this address from now on, and return that of the library's."""
        function, self._control.function = self._control.function, stand_in
        return int(function)


class _Table:
    """Columns as C reads them. `spare` is the address of a word that is free for any use."""

    def __init__(self, columns: Columns) -> None:
        self._columns = [_packed(values) for _, values in columns]
        addresses = (column.buffer_info()[0] for column in self._columns)
        pairs = zip(addresses, (base for base, _ in columns), strict=True)
        self._words = array("q", [0, *chain.from_iterable(pairs)])
        self.spare = self._words.buffer_info()[0]
        self.address = self.spare + self._words.itemsize


def _packed(values: Sequence[Any]) -> "array[Any]":
    if isinstance(values, array):
        return values
    if isinstance(values[0], tuple):
        return array("d", chain.from_iterable(values))
    return array("d" if isinstance(values[0], float) else "q", values)


def _name(body: str) -> str:
    return f"loop_{hashlib.sha256(body.encode()).hexdigest()[:12]}"


def _body(prototype: Prototype) -> str:
    types = flat_types(prototype)
    arguments = (f"{ctype} p{at} = {_load(ctype, at)};" for at, ctype in enumerate(types))

    def invoke(returns: str, count: int) -> str:
        names = ", ".join(f"p{at}" for at in range(count))
        return f"(({returns} (*)({', '.join(types[:count])}))function)({names});"

    call = invoke(flat_status(prototype), len(types))
    if prototype.status:
        call = f"status = {call}"
    if prototype.result and prototype.returned:
        # The vendor's own function returns its result. A compile-time wrapper stores it.
        last = len(types) - 1
        target = f"*({returned_type(prototype.result.element)} *)p{last}"
        call = (
            f"if (returns) {target} = {invoke(returned_type(prototype.returned), last)} else {call}"
        )
    # rotg and rotmg overwrite their inputs with values that would make the next call trivial.
    keep = restore = ""
    for at, param in enumerate(prototype.params):
        if param.overwritten and param.passing == "host":
            ctype = value_type(param.element)
            keep += f"{ctype} old{at} = *({ctype} *)p{at}; "
            restore += f"*({ctype} *)p{at} = old{at}; "
    return _LOOP.format(arguments=" ".join(arguments), call=call, keep=keep, restore=restore)


def _load(ctype: str, at: int) -> str:
    if ctype.startswith("complex"):
        return f"{{REAL({at}, 2 * i), REAL({at}, 2 * i + 1)}}"
    return f"REAL({at}, i)" if ctype in ("float", "double") else f"INTEGER({at})"

"""Makes fresh calls near failing ones, by crossing those with calls of the suites' generators."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import fields, replace

import numpy as np

from blasmatrix.cases import ids, terms
from blasmatrix.cases.calls import Calls, Column, Data, Layout, Setup
from blasmatrix.cases.draw import Draw, representable
from blasmatrix.cases.generators import invalid, memory, numerics, small
from blasmatrix.cases.validity import is_valid
from blasmatrix.engine.target import Target
from blasmatrix.repro.conditions import MODULI, Kind, terms_of
from blasmatrix.routines.arguments import Array, Flag, Scalar
from blasmatrix.routines.routine import Routine

_INCREMENTS = (1, 1, -1, 2, -2, 3, -3, 4, -5, 8)
# By level: the longest side of a call that owes nothing to a failing one.
_LONGEST = {1: 300, 2: 72, 3: 40}
# The kinds of argument of which row-major order exchanges a pair.
_EXCHANGED = (Kind.SIZE, Kind.INCREMENT, Kind.LEADING, Kind.OFFSET, Kind.CHOICE)


class Variations:
    """The source of one family's fresh calls. They depend on the seed and the `failing` calls."""

    def __init__(self, target: Target, failing: Sequence[Calls]) -> None:
        self._target, self._failing = target, failing
        self._templates: dict[tuple[Routine, str], list[Calls]] = {}
        self.random = np.random.RandomState(target.settings.seed % 2**32)

    def plain(self, routine: Routine, setup: Setup, count: int) -> Calls:
        """Small calls that owe nothing to a failure."""
        draw = Draw(routine, Setup(setup.interface, setup.layout), "quick", 0, "plain")
        return draw.calls(draw.shapes(range(1, 9), count), zero_alpha=0)

    def setups(self, calls: Calls, with_suites: bool) -> list[Setup]:
        """Other setups: with each field put back or moved, and perhaps with each of the suites'."""
        routine, own = calls.routine, calls.setup
        plain = Setup(own.interface, own.layout)
        found = [replace(own, interface=name) for name in self._target.backend.conventions]
        for name in (field.name for field in fields(Setup)):
            if (value := getattr(own, name)) != (default := getattr(plain, name)):
                found += [replace(own, **{name: default, "focus": f}) for f in ("", own.focus)]
                if isinstance(value, int):
                    found += [calls.under(**{name: value + step}).setup for step in (-1, 1)]
        if own.guarded:
            found += [
                replace(own, focus=array.name) for array in routine.arrays if not array.scalar
            ]
        for template in self._templates_of(routine, own.interface):
            is_alike = bool(template.setup.invalid) == bool(own.invalid)
            # A crash costs a device seconds, so none is courted there.
            is_risky = template.setup.guarded and self._target.backend.device != "host"
            if is_alike and (with_suites or own.invalid) and not is_risky:
                changes = {k: v for k, v in vars(template.setup).items() if v != vars(plain)[k]}
                changes.pop("layout", None)
                if changes.keys() & {"data", "place"}:
                    changes.setdefault("focus", own.focus if own.guarded else "")
                    if own.data.needs_focus:  # It does not suit every operand.
                        changes.setdefault("data", Data.EXACT)
                found.append(replace(own, **changes))
        return [setup for setup in dict.fromkeys(found) if setup != own]

    def mirrored(self, calls: Calls) -> Iterator[Calls]:
        """The calls in each layout, with some like arguments exchanged and other options."""
        routine, count = calls.routine, len(calls)
        arguments, kinds = _without_strides(calls), terms_of(routine)
        for first, second in itertools.combinations(arguments, 2):
            if kinds.get(first) in _EXCHANGED and _are_alike(routine, first, second):
                swap = self.random.rand(count) < 0.5
                pair = arguments[first], arguments[second]
                arguments[first], arguments[second] = (
                    np.where(swap, *pair[::-1]),
                    np.where(swap, *pair),
                )
        for flag in (each for each in routine.of_kind(Flag) if each.name not in routine.defaults):
            letters = self.random.choice(list(flag.letters), count)
            arguments[flag.name] = np.where(
                self.random.rand(count) < 0.5, letters, arguments[flag.name]
            )
        for layout in Layout if routine.has_layout else ():
            usable = self._target.backend.interfaces(routine, layout, self._target.settings.queue)
            names = sorted(
                (name for name, reason in usable.items() if not reason),
                key=lambda name: name != calls.setup.interface,
            )
            focuses = [calls.setup.focus]
            if calls.setup.guarded and layout is not calls.setup.layout:
                focuses = [array.name for array in routine.arrays if not array.scalar]
            for name, focus in itertools.product(names[:1], focuses):
                setup = replace(calls.setup, interface=name, layout=layout, focus=focus)
                yield _with_strides(routine, setup, arguments)

    def near(
        self, parents: Calls, routine: Routine, setup: Setup, held: Collection[str], count: int
    ) -> Calls:
        """Calls that mostly keep the `held` arguments of a parent, and have new other ones.

        In most of them, one of those arguments is moved by a step that may cross a boundary.
        """
        random = self.random
        parents = parents.take(random.randint(0, len(parents), count))
        kept, fresh = _without_strides(parents), self._fresh(routine, setup, count)
        if setup.data is parents.setup.data:
            fresh = kept | fresh
        elif routine.makes_rotation or setup.data.needs_focus:
            # With such data the generators choose the scalars with care.
            kept = {name: column for name, column in kept.items() if column.dtype.kind not in "fc"}
        names = [name for name in fresh if name != "salt"]
        movable = [name for name in names if name in held or not held]
        moved = random.choice([*movable, ""], count)
        # A condition on two arguments can need both of them moved.
        also = np.where(random.rand(count) < 0.3, random.choice([*movable, ""], count), "")
        # Each call's chances of keeping an argument.
        keeps_other = random.choice((0, 0, 0.8) if held else (0.5, 0.9, 1), count)
        keeps_held = random.choice((0.95, 0.95, 0.5), count)
        arguments = dict(fresh)
        for name in (name for name in names if name in kept):
            keeps = random.rand(count) < (keeps_held if name in held else keeps_other)
            steps = self._moved(routine, setup, name, kept[name], fresh[name])
            arguments[name] = np.where(
                (moved == name) | (also == name), steps, np.where(keeps, kept[name], fresh[name])
            )
        calls = _with_strides(routine, setup, arguments)
        for name, least in terms.least_strides(calls).items():
            # A multiple of the parent's stride shares its remainder, which a padding does not.
            unit = np.where(moved == name, 2 ** random.randint(1, 10, count), parents[name])
            multiple = -(-least // np.maximum(unit, 1)) * unit
            chosen = random.rand(count) < (0.5 if name in held else 0.15)
            arguments[name] = np.where(
                chosen & (multiple >= least), multiple - least, arguments[name]
            )
        return _with_strides(routine, setup, arguments)

    def can_make(self, routine: Routine, setup: Setup) -> bool:
        backend, queue = self._target.backend, self._target.settings.queue
        if backend.interfaces(routine, setup.layout, queue).get(setup.interface, "absent"):
            return False
        if setup.invalid and not invalid.can_be_invalid(routine, setup.layout):
            return False
        if setup.guarded and not (memory.can_guard(routine) or routine.is_matmul):
            return False
        known = {each.setup.data for each in self._templates_of(routine, setup.interface)}
        if not known or setup.data not in (*known, Data.PERIODIC):
            return False
        draw = Draw(routine, setup, "quick", 0)
        return (
            routine.makes_rotation
            or routine.is_matmul
            or is_valid(draw.calls(draw.shapes((2,), 1)))
        )

    def _templates_of(self, routine: Routine, interface: str) -> list[Calls]:
        """For each setup that the suites' small calls have, the first block with it.

        A matmul's calls are planned with its library, so its failing calls stand in for those.
        """
        if routine.is_matmul:
            return [each for each in self._failing if each.routine is routine]
        if (routine, interface) not in self._templates:
            generators = [small.exact]
            if routine.dimensions:
                generators.append(numerics.numerics)
            if memory.can_guard(routine):
                generators.append(memory.guarded)
            if invalid.can_be_invalid(routine, Layout.COLUMN):
                generators.append(invalid.invalid)
            first: dict[Setup, Calls] = {}
            for generator in generators:
                draw = Draw(routine, Setup(interface), "standard", self._target.settings.seed)
                for block in filter(len, generator(draw)):
                    first.setdefault(block.setup, block)
            self._templates[routine, interface] = list(first.values())
        return self._templates[routine, interface]

    def _fresh(self, routine: Routine, setup: Setup, count: int) -> dict[str, Column]:
        """Arguments as a generator draws them for this kind of data, with small sizes."""
        random, templates = self.random, self._templates_of(routine, setup.interface)
        template = next((each for each in templates if each.setup.data is setup.data), templates[0])
        drawn = _without_strides(template)
        arguments = {name: random.choice(column, count) for name, column in drawn.items()}
        for name in (*routine.dimensions, *routine.bandwidths):
            longest = random.choice((4, 8, 20, _LONGEST[routine.level]), count)
            arguments[name] = random.randint(0, longest + 1) + (random.rand(count) < 0.7)
        if setup.data.has_peak:
            arguments["at"], arguments["tie"] = random.randint(
                0, np.maximum(arguments["n"], 1), (2, count)
            )
        return arguments

    def _moved(
        self, routine: Routine, setup: Setup, name: str, kept: Column, fresh: Column
    ) -> Column:
        random, count, kind = self.random, len(kept), terms_of(routine).get(name)
        steps: Sequence[Column] = [fresh]
        if name in routine.defaults and kind is not Kind.SIZE:
            steps = [fresh, np.full(count, routine.defaults[name])]
        elif kind is Kind.SIZE:
            sign, times = random.choice((-1, 1), count), random.randint(1, 4, count)
            steps = [
                kept + sign * random.randint(1, 5, count),
                kept + sign * times * random.choice(MODULI[:11], count),
                kept + random.choice(MODULI, count),
                random.randint(0, 2 * abs(kept) + 20),
                random.randint(0, np.maximum(kept, 0) + 1),
                random.randint(-1, 4, count),
                kept * (times + 1),
            ]
            least = 1 if name in ("batch", "groups") else -1 if routine.level == 1 else 0
            steps = [np.maximum(step, least) for step in steps]
        elif kind is Kind.INCREMENT:
            steps = [fresh, random.choice(_INCREMENTS, count)]
        elif kind is Kind.SCALAR and not (setup.data.needs_focus or routine.makes_rotation):
            steps = [fresh, random.choice((0.0, 1.0, -1.0, 2.0), count)]
        return np.choose(random.randint(0, len(steps), count), steps)


def changed(calls: Calls, name: str, values: Column) -> Calls:
    """The calls with other values of one argument, and with their strides padded as they were."""
    return _with_strides(calls.routine, calls.setup, _without_strides(calls) | {name: values})


def shortcuts(calls: Calls) -> Iterator[tuple[str, object]]:
    """The values of single arguments for which a library is likeliest to take another path."""
    has_free_scalars = not (calls.setup.data.needs_focus or calls.routine.makes_rotation)
    for name, kind in terms_of(calls.routine).items():
        if name in calls.routine.defaults:
            yield name, calls.routine.defaults[name]
        elif kind is Kind.SIZE or (kind is Kind.SCALAR and has_free_scalars):
            yield from ((name, value) for value in (0, 1))
        elif kind is Kind.INCREMENT:
            yield from ((name, value) for value in (1, -1, 2))


def valid_part(calls: Calls) -> Column:
    """Which of the calls can be checked."""
    if is_valid(calls):
        return np.full(len(calls), True)
    if len(calls) == 1:
        return np.full(1, False)
    halves = np.array_split(np.arange(len(calls)), 2)
    return np.concatenate([valid_part(calls.take(half)) for half in halves])


def _are_alike(routine: Routine, first: str, second: str) -> bool:
    one, other = routine.by_name.get(first), routine.by_name.get(second)
    if isinstance(one, Flag) or isinstance(other, Flag):
        return isinstance(one, Flag) and isinstance(other, Flag) and one.letters == other.letters
    if terms_of(routine)[first] is Kind.SIZE:
        return {first, second} in ({"m", "n"}, {"kl", "ku"})
    return terms_of(routine)[first] is terms_of(routine).get(second) is not Kind.CHOICE


def _without_strides(calls: Calls) -> dict[str, Column]:
    """The calls' arguments, with paddings for strides, so that any mixture of them is valid."""
    columns = {name: calls[name] for name in ids.names(calls.routine) if name in calls.columns}
    for name, least in terms.least_strides(calls).items():
        columns[name] = np.maximum(columns[name] - least, 0)
    return columns


def _with_strides(routine: Routine, setup: Setup, arguments: dict[str, Column]) -> Calls:
    """The calls that these arguments and paddings make in a routine of the family."""
    columns = dict(arguments)
    for name, column in arguments.items():
        argument = routine.by_name.get(name)
        if isinstance(argument, Scalar | Array):
            with np.errstate(all="ignore"):
                values = column if argument.element.is_complex else column.real
                columns[name] = representable(values, argument.element)
        elif terms_of(routine).get(name) is Kind.INCREMENT:
            is_signed = routine.negative_increments and name.startswith("inc")
            columns[name] = column if is_signed else abs(column)
    if routine.is_matmul:  # It has no right answer for an empty sum.
        columns |= {name: np.maximum(columns[name], 1) for name in routine.dimensions}
    if setup.data.has_peak:
        n = columns["n"] = np.maximum(columns["n"], 1)
        at = columns["at"] = columns.get("at", n - 1) % n
        tie = columns.get("tie", -np.ones_like(n))
        columns["tie"] = np.where((at < tie) & (tie < n), tie, -1)
    calls = Calls(routine, setup, columns)
    # The stride between members depends on the leading dimension, so it takes a second pass.
    for _ in range(2 if routine.batch else 1):
        least = terms.least_strides(calls)
        calls = calls.having(**{name: least[name] + arguments[name] for name in least})
    return calls

"""Finds out, before any test, what a cell's library is and how to call it."""

import time
from collections.abc import Mapping
from dataclasses import replace

from blasmatrix import architectures, backends
from blasmatrix.backends.base import Backend, KnownDeviations, NoRoutinesError
from blasmatrix.backends.info import LibraryInfo
from blasmatrix.cases.calls import Setup
from blasmatrix.cases.draw import Draw
from blasmatrix.dispatch import call_loop
from blasmatrix.dispatch.prototype import Prototype
from blasmatrix.engine import advisory, omissions, unimplemented
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.opening import backend_of, refuse_interpreted
from blasmatrix.engine.process import Died
from blasmatrix.engine.target import Target
from blasmatrix.errors import BlasmatrixError, UsageError, unknown
from blasmatrix.messages import Inspect, ListFiles, Load
from blasmatrix.oracle import complaints, expectations
from blasmatrix.routines import select
from blasmatrix.routines.routine import Routine
from blasmatrix.rules import Symptom
from blasmatrix.settings import APIS, TIERS, Settings
from blasmatrix.shell import environment

# A library may compile or page in its kernels in its very first call.
_FIRST_CALL_SECONDS = 30.0
_NOT_EXPORTED = (
    '\n  if you built it: in C++ the routines need extern "C", and -fvisibility=hidden hides them.'
    " nm -D lists the names that it exports"
)


def validate(settings: Settings) -> None:
    """Raise the errors of a mistyped option, which need no library to be seen."""
    kind = backends.kind(settings.backend_name)
    select(settings.routines)
    for what, word, known in (("tier", settings.tier, TIERS), ("API", settings.api, APIS)):
        if word not in known:
            raise UsageError(unknown(what, word, known))
    index, count = settings.shard
    if not 1 <= index <= count:
        raise UsageError(f"there is no shard {index} of {count}: they count from 1")
    if settings.arch is not None:
        architectures.named(settings.arch)
    if settings.expectations:
        expectations.load(settings.expectations, None)
        advisory.required(settings)
    if settings.queue not in kind.modes:
        raise _no_such_mode(settings, kind.modes)


def detect(settings: Settings, loops: bool = False, timed: bool = False) -> Target:
    """The cell's target. Raises `UnavailableError` if it cannot run here.

    `loops` is for a target that will get many calls, which are cheaper from a loop in C.
    One that is to be `timed` must run on this machine's own CPU.
    """
    with environment(settings.env):
        if timed:
            refuse_interpreted(settings)
        target = Target(settings, _backend(settings), required=advisory.required(settings))
        with Checker(target) as checker:
            try:
                target = _described(target, checker)
                if target.backend.declines:
                    target = _implemented(target, checker)
                if loops:
                    target = _with_loops(target, checker)
                if settings.api == "ct":
                    target = replace(target, binding=target.backend.compile())
            except Died as death:
                printed = complaints.quoted(checker.driver.output())
                message = f"{target.backend.path} failed on loading: {death}\n{printed}"
                raise BlasmatrixError(message.strip()) from None
    left_out = tuple(omissions.of_library(target))
    return replace(target, deviations=_deviations(target), left_out=left_out)


def _backend(settings: Settings) -> Backend:
    backend = backend_of(settings)
    backend.api = settings.api
    if settings.queue not in backend.modes:  # They may depend on the device that it found.
        raise _no_such_mode(settings, backend.modes)
    return backend


def _no_such_mode(settings: Settings, modes: tuple[str, ...]) -> UsageError:
    name = settings.backend_name
    return UsageError(f"{name} has no queue mode {settings.queue}; it has {', '.join(modes)}")


def _described(target: Target, checker: Checker) -> Target:
    try:
        info = checker.driver.send(Inspect())
    except NoRoutinesError as error:
        others = omissions.symbol_sets(target.backend.path, frozenset())
        hints = "".join(f"\n  it has {each.subject}: {each.reason}" for each in others)
        raise UsageError(f"{error}{hints or _NOT_EXPORTED}") from None
    info = replace(info, properties={**info.properties, **target.backend.launcher.properties})
    probes = _Probes(checker)
    info = target.backend.described(info).calibrate(probes.attempt)
    files = checker.driver.send(ListFiles())
    info = _with_properties(info, interfaces=list(info.conventions), loaded_files=files)
    warm_up = 2 * probes.first_seconds
    return replace(target, backend=target.backend.described(info), warm_up_seconds=warm_up)


def _implemented(target: Target, checker: Checker) -> Target:
    checker.backend = target.backend
    info = unimplemented.without_unimplemented(checker)
    return replace(target, backend=target.backend.described(info))


def _with_properties(info: LibraryInfo, **lists: list[str]) -> LibraryInfo:
    joined = {name: ",".join(items) for name, items in lists.items()}
    return replace(info, properties={**info.properties, **joined})


class _Probes:
    """Makes the small calls by which a backend learns its library's conventions."""

    def __init__(self, checker: Checker) -> None:
        self._checker = checker
        self.first_seconds = 0.0
        self._wait_longer(_FIRST_CALL_SECONDS)

    def attempt(
        self, routine: Routine, prototype: Prototype, added: Mapping[str, int]
    ) -> set[Symptom]:
        draw = Draw(routine, Setup(""), "quick", 0)
        scalars = {name: 2.0 for name in ("alpha", "beta") if name in routine.by_name}
        calls = draw.strided(draw.calls(dict.fromkeys(routine.dimensions, 3) | scalars), tight=1)
        self._checker.driver.start()
        began = time.monotonic()
        evidence = self._checker.check(calls, prototype=prototype, added=added).evidence
        symptoms = {found.symptom for found in evidence}
        if not self.first_seconds and Symptom.HANG not in symptoms:
            self.first_seconds = time.monotonic() - began
        self._wait_longer(2 * self.first_seconds)
        # These two say nothing about how arguments are passed.
        return symptoms - {Symptom.SANITIZER, Symptom.MODE_CHANGED}

    def _wait_longer(self, seconds: float) -> None:
        driver = self._checker.driver
        driver.target = replace(driver.target, warm_up_seconds=seconds)


def _with_loops(target: Target, checker: Checker) -> Target:
    """Without a compiler whose output loads, Python makes the calls."""
    try:
        built = call_loop.build(
            target.backend.info.prototypes.values(), target.backend.launcher.toolchain
        )
        checker.driver.send(Load(built))
    except (BlasmatrixError, Died) as error:
        return replace(target, no_loops=str(error).partition("\n")[0])
    return replace(target, loops=built)


def _deviations(target: Target) -> tuple[expectations.Deviation, ...]:
    settings, backend = target.settings, target.backend
    files = [file for file in backend.known_deviations() if file.path.exists()]
    built_in = {file.path.name: file.path for file in files}
    if settings.expectations:
        files.insert(0, KnownDeviations(settings.expectations, backend.properties))
    cell = {"queue": settings.queue, "variant": settings.variant}
    found: list[expectations.Deviation] = []
    for file in files:
        entries = expectations.load(file.path, {**file.properties, **cell})
        if built_in.get(file.path.name, file.path) != file.path:  # An origin names one entry.
            entries = [replace(each, origin=f"your {each.origin}") for each in entries]
        found += expectations.inherited(entries, file.interface) if file.interface else entries
    # A fault may lie in just the calls that this run does not make.
    untested = _untested_routines(target)

    def may_be_missed(entry: expectations.Deviation) -> bool:
        is_sampled = entry.launches and not settings.searches_whole
        return bool(settings.without or entry.routines & untested or is_sampled)

    return tuple(replace(each, sometimes=True) if may_be_missed(each) else each for each in found)


def _untested_routines(target: Target) -> set[str]:
    """Those that the library has, and that are not selected or cannot run in this queue mode."""
    backend, settings = target.backend, target.settings
    tested = {
        routine.name
        for routine in select(settings.routines)
        if "" in backend.interfaces(routine, mode=settings.queue).values()
    }
    return {name for name, _ in backend.info.prototypes} - tested

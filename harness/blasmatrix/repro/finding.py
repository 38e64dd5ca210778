"""Turns a fault into a finding for the report."""

import shlex

from blasmatrix.cases import ids
from blasmatrix.execute.checker import Checker
from blasmatrix.execute.tally import Fault
from blasmatrix.results.model import Finding
from blasmatrix.settings import Settings


def explain(fault: Fault, checker: Checker, settings: Settings, thorough: bool) -> Finding:
    """`thorough` allows more calls, to shrink the fault."""
    call_id = ids.format_id(fault.first)
    return Finding(
        call_id,
        fault.first.routine.name,
        str(fault.symptom),
        fault.detail.message,
        ids.arguments(fault.first),
        fault.count,
        command(call_id, settings),
        picture=fault.detail.picture,
    )


def command(call_id: str, settings: Settings) -> str:
    """The shell command that repeats one call as this cell made it."""
    words = ["blasmatrix", "repro", call_id]
    for name in ("backend", "library", "queue", "api"):
        if (value := getattr(settings, name)) != getattr(Settings, name):
            words += [f"--{name}", str(value)]
    variables = [f"{name}={value}" for name, value in settings.env.items()]
    return shlex.join(["env", *variables, *words] if variables else words)

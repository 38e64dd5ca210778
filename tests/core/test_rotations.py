"""The oracle's check of rotations and its copy in C agree, on right answers and on near misses."""

import subprocess

import numpy as np
import pytest

from blasmatrix.cases.calls import Setup
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.generators.rotations import rotations
from blasmatrix.cases.ids import format_id, parse_id
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.detect import detect
from blasmatrix.messages import RunBlock
from blasmatrix.repro.source import template
from blasmatrix.routines import select
from blasmatrix.settings import Settings

SUBNORMAL = {"drotg": "a=5e-324,b=5e-324", "srotg": "a=3e-42,b=4e-43", "crotg": "a=3e-42j,b=4e-43"}
HEAD = "#include <complex.h>\n#include <math.h>\n#include <stdio.h>\nstatic int failures;\n"


@pytest.fixture(scope="module")
def checker():
    with Checker(detect(Settings())) as checker:
        yield checker


def literal(value):
    parts = (
        float(part).hex().replace("inf", "INFINITY").replace("nan", "NAN")
        for part in (value.real, value.imag)
    )
    return "CMPLXL({}, {})".format(*parts)


def arguments(calls, outputs, row):
    """Those of `check_rotation`, as the reproducer passes them."""
    if calls.routine.check.modified:
        given, got = ("d1", "d2", "x1", "y1"), ("d1", "d2", "x1")
        param = ", ".join(map(literal, outputs["param"][row, :, 0]))
        last = [f"({calls.routine.element.ctype}[]){{{param}}}"]
    else:
        given, got, last = "ab", "acs" if calls.routine.element.is_complex else "acsb", []
    values = [*(calls[name][row] for name in given), *(outputs[name][row, 0, 0] for name in got)]
    return ", ".join([*map(literal, values), *last])


@pytest.mark.parametrize("routine", select("?rotg,?rotmg"), ids=lambda routine: routine.name)
def test_the_c_file_judges_as_the_oracle_does(checker, tmp_path, routine):
    random, lines, expected, names = np.random.default_rng(1), [], [], []
    groups = [
        each.take(slice(150)) for each in rotations(Draw(routine, Setup("cblas"), "quick", 1))
    ]
    if routine.name in SUBNORMAL:
        groups.append(parse_id(f"{routine.name}:{SUBNORMAL[routine.name]}", "cblas"))
    for calls in groups:
        prepared, shared = checker.stage(calls)
        checker.driver.send(RunBlock(prepared.block, range(len(calls))))
        outputs = {a.name: prepared.arena.operands[a.name].get(shared) for a in routine.outputs}
        with np.errstate(all="ignore"):
            for values in outputs.values():
                ulps = random.choice([0] * 12 + [4, -12, 20, -40, 1e6], values.shape)
                values *= (1 + ulps * 2.0**-routine.element.digits) if len(calls) > 1 else 1
            wrong = {int(row) for found in prepared.answers.compare(outputs) for row in found.calls}
        for row in range(len(calls)):
            check = f"check_rotation({arguments(calls, outputs, row)});"
            lines.append(f'failures = 0; {check} fputs(failures ? "1" : "0", stderr);')
            expected.append(row in wrong)
            names.append(format_id(calls, row))
    check = template("rotations.c.j2").render(routine=routine)
    source = "\n".join([HEAD, check, "int main(void) {", *lines, "}"])
    build = ["cc", "-w", "-xc", "-", "-lm", "-o", tmp_path / "check"]
    subprocess.run(build, input=source, text=True, check=True)
    said = subprocess.run(tmp_path / "check", capture_output=True, text=True).stderr
    verdicts = zip(names, expected, said, strict=True)
    assert [name for name, ours, theirs in verdicts if ours != (theirs == "1")] == []
    assert 0.1 < np.mean(expected) < 0.9

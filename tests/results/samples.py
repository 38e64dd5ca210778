"""Small results, made the way each tool makes them."""

import contextlib
import io
import itertools
from pathlib import Path

from blasmatrix.results import store
from blasmatrix.results.model import Cell, Finding, Outcome, Run, TestResult
from blasmatrix.results.readers import read

GEMM = "GemmUsmTestSuite/GemmUsmTests.RealSinglePrecision/Column_Major_"
TRSM = "TrsmTestSuite/TrsmTests.ComplexDoublePrecision/Row_Major_"
NRM2 = "Nrm2TestSuite/Nrm2Tests.ComplexSinglePrecision/Row_Major_"


def gtest_log(device="NVIDIA_A100", gemm="  FAILED  ", address="0x55d8af1f5480"):
    where = f", where GetParam() = ({address}, 1-byte object <01>)" if "FAILED" in gemm else ""
    closing = f"[  FAILED  ] 1 test, listed below:\n[  FAILED  ] {GEMM}{device}{where}\n"
    return f"""Run this program with --terse_output to change the way it prints its output.
[==========] Running 3 tests from 3 test suites.
[ RUN      ] {GEMM}{device}
gemm_usm.cpp:120: Failure
Difference in entry (3,7): DPC++ 1.25 vs. Reference 1.5
[{gemm}] {GEMM}{device}{where} (4 ms)
[ RUN      ] {TRSM}{device}
no newline here[       OK ] {TRSM}{device} (1 ms)
[ RUN      ] {NRM2}{device}
[  SKIPPED ] {NRM2}{device} (0 ms)
[==========] 3 tests from 3 test suites ran. (5 ms total)
[  PASSED  ] 1 test.
[  SKIPPED ] 1 test, listed below:
[  SKIPPED ] {NRM2}{device}
{closing if where else ""}"""


def parse(data, suffix=""):
    return read(io.BytesIO(data.encode() if isinstance(data, str) else data), suffix)


def passing(routine, layout="col", **more):
    name = f"test_exact[{routine}-{layout}]"
    return TestResult("conformance", name, Outcome.PASSED, routine=routine, layout=layout, **more)


def skipped(routine, reason="the library lacks it", **more):
    test = passing(routine, message=reason, **more)
    test.outcome = Outcome.SKIPPED
    return test


def failing(routine, layout="col", symptom="wrong value", **more):
    facts = {"message": f"{routine}: C[1,2] is 3, expected 4", **more}
    facts.setdefault("command", f"blasmatrix repro {routine}-1")
    finding = Finding(f"{routine}-1", routine, symptom, **facts)
    test = passing(
        routine, layout, findings=[finding], message=f"{finding.message}\n{finding.command}"
    )
    test.outcome = Outcome.FAILED
    return test


def make(tests, cell="openblas in_order rt", properties=(), **more):
    """A finished run of the standard tier, unless `properties` or `more` say otherwise."""
    cell = Cell(*cell.split()) if isinstance(cell, str) else cell
    usual = {} if cell.suite else {"tier": "standard", "routines": "*", "seed": "1"}
    facts = {"commit": "a" * 40, "completed": True, "started": "2026-01-01T00:00:00.000+00:00"}
    return Run(cell, usual | dict(properties), tests=list(tests), **facts | more)


def write(out, tests, cell="openblas in_order rt", **more):
    return store.write_run(make(tests, cell, **more), Path(out))


_clock = itertools.count()


def attempt(out, tests, cell="openblas in_order rt", error=None, **properties):
    """Go through the store as a command does, later than every attempt before."""
    run = make([], cell, properties, completed=False, started=f"2027-{next(_clock):06}")
    expected = [type(error)] if error else []
    with contextlib.suppress(*expected), store.attempt(run, Path(out)):
        run.tests += tests
        if error:
            raise error
        run.completed = True
    return run

"""Judges what a library says about a call: its status, xerbla's message, a sanitizer's report."""

import re

from blasmatrix.cases.calls import Calls
from blasmatrix.cases.validity import position
from blasmatrix.oracle.evidence import Frame
from blasmatrix.results.text import clipped
from blasmatrix.rules import UNIMPLEMENTED, Symptom

# How xerbla complains in netlib, OpenBLAS, BLIS, MKL, Accelerate and cuBLAS. After some CBLAS
# calls MKL gives the same number with a minus, as LAPACK's INFO has it.
_COMPLAINT = re.compile(
    r"(?:parameter (?:number|no\.?)?|ERROR: Condition)\s*-?(\d+)", re.IGNORECASE
)
# The first line of a report of UBSan, of the other sanitizers, and of valgrind.
_SANITIZER = re.compile(
    r"^.*(?:: runtime error: |(?:ERROR|WARNING): \w+Sanitizer: |== valgrind found an error)",
    re.MULTILINE,
)
# A frame of a sanitizer's stack that has a source line, and the line in front of UBSan's report.
_SANITIZER_FRAME = re.compile(r"^ *#\d+ 0x\w+ in (?!__)(\w+) (?:\S*/)?([^\s/:]+:\d+)", re.MULTILINE)
_UNDEFINED_AT = re.compile(r"([^\s/:]+:\d+):\d+: runtime error: ")
_QUOTED = 2000


def complains(printed: str) -> bool:
    """Whether the text is xerbla's."""
    return bool(_COMPLAINT.search(printed))


def sanitizer_report(printed: str) -> str:
    """The text from the first line of a sanitizer's report on, or nothing."""
    found = _SANITIZER.search(printed)
    return quoted(printed[found.start() :]) if found else ""


def sanitizer_frame(report: str) -> Frame | None:
    """The place that a sanitizer's report names."""
    if found := _UNDEFINED_AT.search(report):
        return Frame(found[1])
    found = _SANITIZER_FRAME.search(report)
    return Frame(found[1], found[2]) if found else None


def quoted(printed: str) -> str:
    return clipped(printed, _QUOTED)


def judge_answer(calls: Calls, status: str, printed: str) -> tuple[Symptom, str] | None:
    """What is wrong with the way in which one of these calls was accepted or refused."""
    invalid, complaint = calls.setup.invalid, _COMPLAINT.search(printed)
    if not invalid and status.startswith(UNIMPLEMENTED):
        return Symptom.UNIMPLEMENTED, status.removeprefix(UNIMPLEMENTED).strip()
    if not invalid and (status or complaint):
        return Symptom.REFUSED, f"the library answered: {quoted(printed) if complaint else status}"
    if invalid and not status and not printed:
        return Symptom.ACCEPTED, f"the invalid {'+'.join(invalid)} was not reported"
    # Only Fortran's numbers are specified. CBLAS libraries count in several ways.
    numbered = invalid and calls.setup.interface == "fortran"
    if numbered and complaint and int(complaint[1]) != position(calls):
        first = f"argument {position(calls)} is the first invalid one"
        return Symptom.MISNUMBERED, f"{first}, but it said: {quoted(printed)}"
    return None

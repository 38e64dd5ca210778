"""Drafts an expectations file that covers the failures of some runs, and little else."""

from collections import defaultdict
from collections.abc import Iterable

import yaml

from blasmatrix.results.model import Finding, Run

_HEADING = """\
# Drafted by `blasmatrix expect`. Each entry covers the arguments that the failing calls had.
# Write the real reasons, and fit `when` to each fault's cause so that it holds for other seeds.
"""


def draft(runs: Iterable[Run]) -> str:
    """One entry per failed test's finding, or per several when they have the same arguments."""
    groups: dict[tuple[str, str, str], list[Finding]] = defaultdict(list)
    for run in runs:
        for test in run.tests:
            for finding in test.findings if not test.known else ():
                groups[finding.routine, finding.symptom, repr(finding.spread)].append(finding)
    entries = [
        {
            "reason": f"Not yet explained: {findings[0].message}",
            "routines": routine,
            "symptom": symptom,
            "when": {
                name: values[0] if len(values) == 1 else values
                for name, values in findings[0].spread.items()
                if values != [""]
            },
            "example": findings[0].call_id,
        }
        for (routine, symptom, _), findings in sorted(groups.items())
    ]
    return _HEADING + yaml.safe_dump(
        {"deviations": entries}, sort_keys=False, default_flow_style=None, allow_unicode=True
    )

"""A finding as Markdown, to paste into a bug tracker."""

from collections.abc import Mapping
from pathlib import PurePath

from blasmatrix.report.escape import code, fenced
from blasmatrix.results.findings import trigger_text
from blasmatrix.results.model import Finding
from blasmatrix.results.text import listed

# A reproducer of more characters than this is better attached than pasted.
_LONGEST_SOURCE = 20_000


def bug_report(finding: Finding, properties: Mapping[str, str]) -> str:
    """`properties` are those of the library and its device."""
    diagnosis = finding.diagnosis
    facts = {
        "Library": PurePath(properties.get("library", "")).name,
        "Version": properties.get("library_version", ""),
        "Device": properties.get("device", ""),
        "Kernel family": properties.get("kernel", ""),
        "Driver": properties.get("driver", "").removeprefix("none"),
        "Routines": listed(diagnosis.routines, 8) if diagnosis else finding.routine,
        "Trigger": trigger_text(diagnosis) if diagnosis else "",
        "Place": (diagnosis and diagnosis.place) or listed(finding.kernels, 4),
        "Smallest call": finding.call_id,
        "What it does": finding.message,
    }
    blocks = [
        f"### {code(f'{finding.routine}: {finding.symptom}')}",
        "\n".join(f"- {name}: {code(text, 1000)}" for name, text in facts.items() if text),
    ]
    if not finding.repeats:
        blocks.append("It does not fail every time.")
    if 0 < len(finding.reproducer) <= _LONGEST_SOURCE:
        source = fenced(finding.reproducer, _LONGEST_SOURCE, "c")
        blocks += ["This program exits with 0 on a sound library.", source]
    else:
        blocks += ["With blasmatrix, this repeats it:", fenced(finding.command)]
    return "\n\n".join(blocks)

"""What `blasmatrix run` prints when it is done."""

from collections import Counter
from pathlib import Path

from blasmatrix.results.findings import MergedFinding, merge
from blasmatrix.results.model import Outcome, Run
from blasmatrix.results.store import run_path
from blasmatrix.results.text import listed, one_line, plural, printable
from blasmatrix.settings import Settings

_SHOWN_FINDINGS, _SHOWN_FAILURES, _SHOWN_LINES = 15, 12, 5


def conclude(run: Run, settings: Settings, brief: bool = False) -> int:
    """Print the summary, and return the command's exit status."""
    print(summary(run), flush=True)
    if not (brief and run.green):
        files = run_path(run.cell, settings.out).with_suffix(".{xml,txt,json}")
        print(f"Results: {files}", flush=True)
    return 0 if run.green else 1


def summary(run: Run) -> str:
    """The findings, the worst first and up to a screenful, then the counts."""
    lines = _failures(run)
    if all(test.outcome is Outcome.SKIPPED for test in run.tests):
        reasons = list(dict.fromkeys(test.message for test in run.tests))
        lines += [f"skipped: {reason}" for reason in reasons[:_SHOWN_FAILURES]]
    lines += [f"the library printed: {line}" for line in run.printed[:_SHOWN_LINES]]
    lines += [
        f"left out: {each.count:,} {each.kind} ({each.subject}): {each.reason}"
        for each in run.left_out
    ]
    if run.kernels:
        checked = sum(len(each.checked) for each in run.kernels.values())
        unchecked = sum(len(each.unchecked) for each in run.kernels.values())
        lines.append(f"kernels: {checked:,} checked, and {unchecked:,} more seen")
    if algorithms := run.properties.get("algorithms"):
        lines.append(f"algorithms: {algorithms}")
    if "emulator" in run.properties:
        kernel = f", with the kernels for {name}" if (name := run.properties.get("kernel")) else ""
        lines.append(f"ran on {run.properties['device']}{kernel}")
    if others := _other_libraries(run):
        lines.append(f"also loaded: {listed(others, 8)}")
    if doubtful := sum(entry.unconfirmed for entry in run.expectations or ()):
        lines.append(f"{doubtful} known deviations apply unconfirmed to this version")
    lines += [f"stale expectation: {entry}" for entry in run.stale]
    counts = Counter("known" if test.known else str(test.outcome) for test in run.tests)
    words = ", ".join(f"{counts[name]} {name}" for name in (*Outcome, "known") if counts[name])
    calls = int(run.properties.get("checked_calls", 0))
    state = "RED" if run.completed else "RED, not completed"
    if run.green:
        state = "clean, but partial" if "filter" in run.properties else "clean"
    lines.append(f"{run.cell.name}: {state}: {words or 'no tests'}; {calls:,} calls checked")
    return printable("\n".join(lines))


def _failures(run: Run) -> list[str]:
    findings = merge(finding for test in run.failures for finding in test.findings)
    lines = [_finding(n, each) for n, each in enumerate(findings[:_SHOWN_FINDINGS], 1)]
    if rest := findings[_SHOWN_FINDINGS:]:
        routines = listed(sorted({name for each in rest for name in each.routines}), 8)
        lines.append(f"... and {plural(len(rest), 'more finding')}, in {routines}.")
    # A test that could not be carried out has no finding.
    others = [test for test in run.failures if not test.findings]
    shown = list({test.routine: test for test in reversed(others)}.values())[::-1][:_SHOWN_FAILURES]
    lines += [f"{test.outcome.upper()} {test.name}\n{test.message}\n" for test in shown]
    if len(others) > len(shown):
        lines.append(f"... and {len(others) - len(shown)} more failed tests, listed in the log.")
    if findings:
        tests = plural(len(run.failures) - len(others), "failed test")
        lines.append(
            f"{plural(len(findings), 'finding')} in {tests}. The log has each test, and "
            "`blasmatrix report` makes a page of all."
        )
    return lines


def _finding(number: int, merged: MergedFinding) -> str:
    example = merged.example
    facts = {
        "trigger": merged.trigger,
        "place": merged.place,
        "example": one_line(f"{example.routine}: {example.message}", 400),
        "rule": example.rule,
        "repeat": example.command,
        "caution": "" if example.repeats else "it did not fail every time, so that may pass",
    }
    lines = (f"   {name}: {text}\n" for name, text in facts.items() if text)
    return f"{number}. {merged.title} ({plural(merged.calls, 'call')})\n{''.join(lines)}"


def _other_libraries(run: Run) -> list[str]:
    """The files that a library of the user's own brought in from other folders."""
    if "given_library" not in run.properties:
        return []
    folder = Path(run.properties["given_library"]).resolve().parent
    files = filter(None, run.properties.get("loaded_files", "").split(","))
    return [file for file in files if Path(file).parent != folder]

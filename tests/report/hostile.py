"""A run with markup in every field that a pull request controls."""

from pathlib import Path

from blasmatrix.results import store
from blasmatrix.results.model import (
    Cell,
    Expectation,
    Finding,
    Omission,
    Outcome,
    Run,
    TestResult,
    Timing,
)

PAYLOAD = (
    "=victim` | @victim [victim](victim) ![victim](victim) \"'></script><img src=victim "
    "onerror=document.title='victim'><!--\n```\n# victim\u202e\x00"
)


def write_hostile_run(folder):
    text = PAYLOAD
    finding = Finding(text, text, text, text, {text: text}, 9, text, text, [text], {text: [text]})
    finding.rule, finding.repeats = text, False
    facts = {"message": text, "routine": text, "layout": text, "behaviour": {text: text}}
    tests = [
        TestResult(text, "1", Outcome.FAILED, findings=[finding], accuracy=[(1, 2.0)], **facts),
        TestResult(text, "2", Outcome.SKIPPED, known=True, **facts),
        TestResult(text, "3", Outcome.PASSED, flaky=True, **facts),
    ]
    timings = [
        Timing(text, text, 1, 1.0, text, verdict=verdict, against=text, note=text)
        for verdict in (text, "slower")
    ]
    run = Run(Cell(*[text] * 5), {text: text}, text, 1, False, tests, [text], timings, text)
    run.left_out, run.printed = [Omission(text, text, text)], [text]
    run.expectations = [Expectation(text, text, [text], [text], {text: [text]}, [text], True)]
    names = "library library_version loaded_files interfaces symbols tier routines filter seed args"
    run.properties |= dict.fromkeys(names.split(), text)
    Path(folder, "run.json").write_bytes(store.encode_run(run))
    refused = Run(Cell(text, text, text), {"refused": text})
    Path(folder, "refused.json").write_bytes(store.encode_run(refused))

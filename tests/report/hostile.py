"""A run with markup in every field that a pull request controls."""

from pathlib import Path

from blasmatrix.results import store
from blasmatrix.results.model import Cell, Finding, Outcome, Run, TestResult, Timing

PAYLOAD = (
    "=victim` | @victim [victim](victim) ![victim](victim) \"'></script><img src=victim "
    "onerror=document.title='victim'><!--\n```\n# victim\u202e\x00"
)


def write_hostile_run(folder):
    text = PAYLOAD
    finding = Finding(text, text, text, text, {text: text}, 9, text, text, [text], {text: [text]})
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
    Path(folder, "run.json").write_bytes(store.encode_run(run))

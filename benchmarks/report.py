"""The whole report against `junitparser merge` alone, on a million cases and on a tenth of that.

    python benchmarks/report.py [--input FOLDER] [--junitparser PATH]
    python benchmarks/report.py --corpus FOLDER

The peer is junitparser 5.0.0, installed for the run: 5.0.3 recounts every case after each file,
which makes its merge some ten times slower and the comparison too easy.

With --corpus it times nothing, and checks the totals of other tools' real files. The folder's
expected.json maps each file's name to its totals, or to {"invalid": true} if it must be refused.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from blasmatrix.report import build_report

FILES, CASES = 100, 10_000
STEMS = ("Axpy", "Dot", "Nrm2", "Gemv", "Symv", "Trsv", "Gemm", "Symm", "Syrk", "Trsm")
PRECISIONS = ("RealSingle", "RealDouble", "ComplexSingle", "ComplexDouble")


def generate(folder):
    """GoogleTest's XML with oneMath's names, on a different device in each file."""
    folder.mkdir()
    draw = random.Random(1)
    for file in range(FILES):
        lines = ['<testsuites name="AllTests">']
        for group in range(CASES // 200):
            stem = f"{STEMS[group % len(STEMS)]}Usm{group}"
            suite = f"{stem}TestSuite/{stem}Tests"
            lines.append(f'<testsuite name="{suite}" tests="200" time="{draw.random():.3f}">')
            for case in range(200):
                layout = ("Column", "Row")[case // 4 % 2]
                name = f"{PRECISIONS[case % 4]}Precision/{layout}_Major_GPU{file}_{case // 8}"
                roll = draw.random()
                inside = '<skipped message="unimplemented"/>' if roll < 0.1 else ""
                if roll < 0.005:
                    inside = f'<failure message="relative error = {roll}">test.cpp:1</failure>'
                facts = f'name="{name}" classname="{suite}" status="run" time="{roll:.3f}"'
                lines.append(f"<testcase {facts}>{inside}</testcase>")
            lines.append("</testsuite>")
        (folder / f"cell{file:03}.xml").write_text("\n".join([*lines, "</testsuites>"]))
    return folder


def install_peer(folder):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "-q", "junitparser==5.0.0", "lxml"], check=True)
    return folder / "bin/junitparser"


def measure(command, output):
    """Wall seconds, CPU seconds and peak MiB of a fresh process."""
    output.unlink(missing_ok=True)
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if not output.exists():
        sys.exit(f"{command[0]} did not write {output}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def seconds_until_usable(page_file):
    """From opening the page until a search has been answered and painted."""
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.add_argument("--headless")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        driver.get(f"{page_file.as_uri()}#q=gemm")
        driver.find_element("css selector", ".cause")
        painted = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
        return driver.execute_script(f"return {painted}.then(() => performance.now())") / 1000


def check_corpus(folder):
    """Print each file that is misread, and return how many are."""
    expected = json.loads((folder / "expected.json").read_text())
    wrong = 0
    for name, totals in expected.items():
        with tempfile.TemporaryDirectory() as out:
            verdict = build_report([folder / name], out)
        if totals.get("invalid"):
            right = "unreadable" in verdict.headline
        else:
            clean = totals["passed"] > 0 and totals["failed"] + totals["errors"] == 0
            right = verdict.totals == totals and verdict.green == clean
        if not right:
            wrong += 1
            print(f"{name}: expected {totals}, got {verdict.totals}: {verdict.headline}")
    print(f"{len(expected) - wrong} of {len(expected)} files were read rightly")
    return wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--input", type=Path, help="JUnit files to use in place of generated ones")
    parser.add_argument("--junitparser", type=Path, help="an installed junitparser to compare with")
    parser.add_argument("--corpus", type=Path, help="result files with their expected totals")
    args = parser.parse_args()
    if args.corpus:
        sys.exit(1 if check_corpus(args.corpus) else 0)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        files = sorted((args.input or generate(scratch / "input")).glob("*.xml"))
        peer = args.junitparser or install_peer(scratch / "peer")
        page, merged = scratch / "index.html", scratch / "merged.xml"
        report = [sys.executable, "-m", "blasmatrix", "report", "--out", scratch]
        print("| Files | Tool | Wall s | CPU s | Peak MiB |\n|--:|---|--:|--:|--:|")
        for chosen in (files[: len(files) // 10], files):
            ours = measure([*report, *chosen], page)
            theirs = measure([peer, "merge", *chosen, merged], merged)
            ratios = [other / own for other, own in zip(theirs, ours, strict=True)]
            rows = {"blasmatrix report": ours, "junitparser merge": theirs, "ratio": ratios}
            for tool, (wall, cpu, memory) in rows.items():
                print(f"| {len(chosen)} | {tool} | {wall:.2f} | {cpu:.2f} | {memory:.1f} |")
        usable = ""
        if shutil.which("chromium") and shutil.which("chromedriver"):
            usable = f", usable after {seconds_until_usable(page):.2f} s"
        print(f"\nindex.html: {page.stat().st_size / 1e6:.1f} MB{usable}")


if __name__ == "__main__":
    main()

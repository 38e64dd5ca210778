"""`blasmatrix gtest` beside `ctest -j` and the binary alone, on two cores.

    python benchmarks/gtest.py [SOURCE.cpp]

SOURCE is any GoogleTest program with a main; the default is the tests' own, with 200 cases.
Start-up and work are linked into it as busy loops, so they cost CPU as the real ones do.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COSTS = """
#include <gtest/gtest.h>
static void spend(const char* name) {
    const clock_t end = clock() + (getenv(name) ? atol(getenv(name)) : 0) * CLOCKS_PER_SEC / 1000;
    while (clock() < end) {}
}
struct Work : testing::EmptyTestEventListener {
    void OnTestStart(const testing::TestInfo&) override { spend("COST_CASE_MS"); }
};
static const bool added =
    (spend("COST_START_MS"), testing::UnitTest::GetInstance()->listeners().Append(new Work), true);
"""
PROJECT = """
cmake_minimum_required(VERSION 3.20)
project(benchmark CXX)
enable_testing()
include(GoogleTest)
add_executable(cases "{source}" costs.cpp)
target_link_libraries(cases gtest pthread)
gtest_discover_tests(cases)
"""


def seconds(command, folder, costs):
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, env=os.environ | costs, check=True, capture_output=True)
    return time.perf_counter() - start


def main():
    own = Path(__file__).parents[1] / "tests/gtest/unruly.cpp"
    source = Path(sys.argv[1] if sys.argv[1:] else own).resolve()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    os.environ["CASES"] = "200"
    ours = [sys.executable, "-m", "blasmatrix", "gtest", "cases", "--jobs", "2"]
    start_up, work = {"COST_START_MS": "400"}, {"COST_CASE_MS": "20"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "costs.cpp").write_text(COSTS)
        Path(folder, "CMakeLists.txt").write_text(PROJECT.format(source=source))
        seconds(["sh", "-c", "cmake . && cmake --build . -j2"], folder, {})
        print("| Cost | Peer | Peer, s | blasmatrix gtest, s | Ratio |\n|---|---|---|---|---|")
        for cost, costs, peer, repeats in [
            ("0.4 s start-up", start_up, ["ctest", "-j2"], 1),
            ("20 ms a case", work, ["./cases"], 3),
            ("both", start_up | work, ["./cases"], 3),
        ]:
            theirs = statistics.median(seconds(peer, folder, costs) for _ in range(repeats))
            mine = statistics.median(seconds(ours, folder, costs) for _ in range(3))
            name = " ".join(peer) if peer[0] == "ctest" else "the binary alone"
            print(f"| {cost} | {name} | {theirs:.2f} | {mine:.2f} | {theirs / mine:.2f}× |")


if __name__ == "__main__":
    main()

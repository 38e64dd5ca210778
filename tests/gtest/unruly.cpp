// A GoogleTest binary whose cases do as the environment says. Names follow oneMath's.
//
//   CASES=N         how many cases to register (default 24)
//   ACT="3:segv 7:fail all:..."   what case 3, case 7 and all the others do
//   PRECISION=name  the precision in every case's name, such as HalfHalfFloat
//   OUTSIDE=what    misbehave outside any case
//   STARTUP_MS, WORK_MS   time to spend before main's work, and in each case
//   TRACE=file      append "case pid GPU" for every case that starts
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <fstream>
#include <string>

static std::string setting(const char* name, const char* otherwise = "") {
    return getenv(name) ? getenv(name) : otherwise;
}

static void burn(const char* name) {
    const clock_t end = clock() + std::stol(setting(name, "0")) * (CLOCKS_PER_SEC / 1000);
    while (clock() < end) {}
}

static std::string action(int index) {
    const std::string all = " " + setting("ACT") + " ";
    for (const std::string& key : {" " + std::to_string(index) + ":", std::string(" all:")}) {
        const size_t at = all.find(key);
        if (at == std::string::npos) continue;
        const size_t from = at + key.size();
        return all.substr(from, all.find(' ', from) - from);
    }
    return "";
}

static bool outside(const char* what) { return setting("OUTSIDE") == what; }

static bool in_suite(const char* prefix) {
    const std::string name = testing::UnitTest::GetInstance()->current_test_suite()->name();
    return name.rfind(prefix, 0) == 0;
}

static bool poisoned = false;
static int marks = 0;

struct Unruly : testing::Test {
    int index;
    explicit Unruly(int index) : index(index) {}

    static void SetUpTestSuite() {
        if (outside("suite-setup-segv") && in_suite("Gemm")) raise(SIGSEGV);
        if (outside("suite-setup-fails") && in_suite("Gemm")) FAIL() << "no workspace";
    }
    static void TearDownTestSuite() {
        if (outside("suite-teardown-exit") && in_suite("Axpy")) exit(0);
    }

    void TestBody() override {
        const std::string what = action(index), trace = setting("TRACE");
        if (!trace.empty())
            std::ofstream(trace, std::ios::app)
                << index << " " << getpid() << " " << setting("CUDA_VISIBLE_DEVICES", "-") << "\n";
        burn("WORK_MS");
        ASSERT_FALSE(poisoned) << "an earlier case broke the context";
        if (what == "segv") raise(SIGSEGV);
        if (what == "abort") abort();
        if (what == "exit") exit(0);
        if (what == "hang") sleep(60);
        if (what == "chatter") for (;;) puts("still waiting");
        if (what == "skip") GTEST_SKIP() << "no half precision";
        if (what == "poison" || what == "spoil") poisoned = true;
        if (what == "mark" || what == "mark_flaky") marks++;
        if (what == "after1") ASSERT_LT(marks, 1) << "an earlier case left its mark";
        if (what == "after2") ASSERT_LT(marks, 2) << "two earlier cases left their marks";
        if (what == "fail" || what == "poison") FAIL() << "wrong <value> & \x01\xff";
        if (what == "noise") printf("[ RUN      ] Inner.Case\n[  FAILED  ] Inner.Case\nno newline");
        if (what == "flood") for (int i = 0; i < 1 << 20; i++) fputs("0123456789abcdef", stdout);
        if (what == "flood") FAIL() << "after the flood";
        if (what == "orphan" && fork() == 0) _exit(sleep(60));
        if ((what == "flaky" || what == "mark_flaky") && !std::ifstream(trace + ".seen")) {
            std::ofstream{trace + ".seen"};
            FAIL() << "first time only";
        }
    }
};

int main(int argc, char** argv) {
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    burn("STARTUP_MS");
    testing::InitGoogleTest(&argc, argv);
    const bool listing = testing::GTEST_FLAG(list_tests);
    if (outside("start-segv") || (outside("run-segv") && !listing)) raise(SIGSEGV);
    const int count = outside("device-gone") && !listing ? 0 : std::stoi(setting("CASES", "24"));
    for (int i = 0; i < count; i++) {
        const std::string stem = (const char*[]){"Axpy", "Gemm", "Trsm"}[i * 3 / count];
        const std::string name = (action(i) == "disabled" ? "DISABLED_" : "") +
                                 std::string(setting("PRECISION", i / 2 % 2 ? "RealDouble" : "RealSingle")) +
                                 (i % 2 ? "Precision/Row_Major_" : "Precision/Column_Major_") +
                                 (action(i) == "odd" ? "A-B:C*" : "") + "Unit_" + std::to_string(i);
        testing::RegisterTest((stem + "TestSuite/" + stem + "Tests").c_str(), name.c_str(), nullptr,
                              nullptr, __FILE__, __LINE__, [i]() -> Unruly* { return new Unruly(i); });
    }
    puts("Ready.");
    const int status = RUN_ALL_TESTS();
    fflush(stdout);
    if (outside("end-segv")) raise(SIGSEGV);
    if (outside("end-hang") && !listing) sleep(60);
    return outside("end-status") ? 1 : status;
}

// The project's own tests. Names in oneMath's pattern let the report tell routine and layout.
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <vector>

#include "tinyblas.h"

#ifdef CALL_RT_API
#define BLAS(name) reinterpret_cast<decltype(&name)>(dlsym(dlopen("libtinyblas.so", RTLD_NOW), #name))
#else
#define BLAS(name) name
#endif

#define SUITE(Stem)                                                                        \
    struct Stem##Tests : testing::TestWithParam<int> {};                                   \
    INSTANTIATE_TEST_SUITE_P(Stem##TestSuite, Stem##Tests,                                 \
                             testing::Values(CblasColMajor, CblasRowMajor), layout_name)

using Values = std::vector<double>;

static std::string layout_name(const testing::TestParamInfo<int>& info) {
    return info.param == CblasColMajor ? "Column_Major_CPU" : "Row_Major_CPU";
}

SUITE(Axpy);
TEST_P(AxpyTests, RealDoublePrecision) {
    Values x{1, 2, 3}, y{10, 20, 30};
    BLAS(cblas_daxpy)(3, 2, x.data(), -1, y.data(), 1);
    EXPECT_EQ(y, (Values{16, 24, 32}));
}

SUITE(Dot);
TEST_P(DotTests, RealDoublePrecision) {
    Values x{1, 0, 2, 0, 3}, y{4, 5, 6};
    EXPECT_EQ(BLAS(cblas_ddot)(3, x.data(), 2, y.data(), 1), 32);
}

SUITE(Gemm);
TEST_P(GemmTests, RealDoublePrecision) {
    Values a{1, 2, 3, 4}, b{5, 6, 7, 8}, c{1, 1, 1, 1};
    BLAS(cblas_dgemm)(GetParam(), CblasNoTrans, CblasNoTrans, 2, 2, 2, 1, a.data(), 2, b.data(), 2,
                      10, c.data(), 2);
    EXPECT_EQ(c, (GetParam() == CblasColMajor ? Values{33, 44, 41, 56} : Values{29, 32, 53, 60}));
}

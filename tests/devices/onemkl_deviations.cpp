// Each known deviation of oneMKL's SYCL interface, in a plain call. The argument names one.
// Exit status 0 says that the fault showed. The one that hangs does just that.
#include <oneapi/mkl/blas.hpp>

#include <chrono>
#include <cmath>
#include <functional>
#include <map>
#include <string>
#include <thread>

using namespace oneapi::mkl;
namespace col = blas::column_major;
namespace row = blas::row_major;
using Complex = std::complex<float>;
constexpr auto N = transpose::N, C = transpose::C;

int main(int, char **argv) {
    sycl::queue q([](sycl::exception_list errors) {
        for (auto &error : errors) std::rethrow_exception(error);
    });
    auto filled = [&](auto value, size_t count = 64) {
        auto *memory = sycl::malloc_shared<decltype(value)>(count, q);
        return std::fill_n(memory, count, value), memory;
    };
    auto throws = [&](std::function<void()> call) {
        try {
            call();
            q.wait_and_throw();
            return false;
        } catch (const std::exception &) {
            return true;
        }
    };
    std::map<std::string, std::function<bool()>> cases;
    cases["rotmg_hangs"] = [&] {
        double *d2 = filled(-24.999999999999996);
        col::rotmg(q, filled(1.0), d2, filled(5.0), 1.0, filled(0.0)).wait();
        return false;
    };
    cases["rotmg_rescales_inexactly"] = [&] {
        // With y1 this small, d1 h11² must give the old d1 back.
        double *d1 = filled(0x1p60), *h = filled(0.0);
        col::rotmg(q, d1, filled(1.0), filled(1.0), 1.0, h).wait();
        return h[0] == -1 && std::abs(*d1 * h[1] * h[1] / 0x1p60 - 1) > 1e-14;
    };
    cases["rotg_underflows"] = [&] {
        Complex *a = filled(Complex(1e-30f));
        col::rotg(q, a, filled(Complex(0, 1e-30f)), filled(0.f), filled(Complex())).wait();
        return !(std::abs(std::abs(*a) / 1.41421e-30 - 1) < 1e-3);
    };
    for (int empty : {0, 1, 2})
        cases[std::string("mixed_gemm_without_") + "mnk"[empty]] = [&, empty] {
            int8_t *a = filled(int8_t(1));
            int32_t *c = filled(0);
            int m = empty != 0, n = empty != 1, k = empty != 2;
            return throws([&] { col::gemm(q, N, N, m, n, k, 1.f, a, 1, a, 1, 1.f, c, 1); }) ||
                   throws([&] { row::gemm(q, N, N, m, n, k, 1.f, a, 1, a, 1, 1.f, c, 1); });
        };
    for (bool first : {true, false}) {
        // A and B hold ones and C zero, so C must become 1.
        auto a = first ? C : N, b = first ? N : C;
        int8_t *s = filled(int8_t(1));
        uint8_t *u = filled(uint8_t(1));
        int32_t *c = filled(0), *co = filled(0);
        std::string which = first ? "a" : "b";
        cases["bias_col_conjugates_" + which] = [=, &q] {
            col::gemm_bias(q, a, b, offset::F, 1, 1, 1, 1.f, s, 1, 0, u, 1, 0, 0.f, c, 1, co).wait();
            return *c != 1;
        };
        cases["bias_row_conjugates_" + which] = [=, &q] {
            row::gemm_bias(q, a, b, offset::F, 1, 1, 1, 1.f, u, 1, 0, s, 1, 0, 0.f, c, 1, co).wait();
            return *c != 1;
        };
    }
    cases["strided_half_writes_between"] = [&] {
        sycl::half *a = filled(sycl::half(1)), *c = filled(sycl::half(7)), one = 1, zero = 0;
        col::gemm_batch(q, N, N, 1, 1, 1, one, a, 1, 1, a, 1, 1, zero, c, 1, 4, 2).wait();
        return c[1] != 7;
    };
    cases["strided_int_writes_between"] = [&] {
        int8_t *a = filled(int8_t(1));
        int32_t *c = filled(7);
        col::gemm_batch(q, N, N, 1, 1, 1, 1.f, a, 1, 1, a, 1, 1, 0.f, c, 1, 4, 2).wait();
        return c[1] != 7;
    };
    cases["grouped_axpy_refuses_negative_n"] = [&] {
        int64_t *n = filled(int64_t(-1)), *one = filled(int64_t(1));
        float *y = filled(0.f);
        const float **x = filled((const float *)filled(1.f));
        return throws([&] { col::axpy_batch(q, n, filled(1.f), x, one, filled(y), one, 1, one); });
    };
    for (bool no_rows : {true, false})
        cases[std::string("grouped_gemv_stops_at_empty_") + "yx"[no_rows]] = [&, no_rows] {
            int64_t *one = filled(int64_t(1)), *m = filled(int64_t(1)), *n = filled(int64_t(1));
            Complex *unit = filled(Complex(1)), *y = filled(Complex());
            const Complex **a = filled((const Complex *)unit);
            (no_rows ? m : n)[0] = 0;  // The second group must still add 1 to y.
            row::gemv_batch(q, filled(C), m, n, unit, a, one, a, one, unit, filled(y), one, 2, one);
            return q.wait(), *y != Complex(1);
        };
    cases["bias_drops_offset_without_k"] = [&] {
        int8_t *s = filled(int8_t(1));
        uint8_t *u = filled(uint8_t(1));
        int32_t *c = filled(0), *co = filled(5);
        col::gemm_bias(q, N, N, offset::F, 1, 1, 0, 1.f, s, 1, 0, u, 1, 0, 1.f, c, 1, co).wait();
        row::gemm_bias(q, N, N, offset::F, 1, 1, 0, 1.f, u, 1, 0, s, 1, 0, 1.f, c + 1, 1, co).wait();
        return c[0] != 5 && c[1] != 5;
    };
    cases["strided_syrk_wants_large_lda"] = [&] {
        float *a = filled(1.f), *c = filled(0.f);
        col::syrk_batch(q, uplo::U, transpose::T, 4, 1, 1.f, a, 1, 4, 1.f, c, 4, 16, 1).wait();
        row::syrk_batch(q, uplo::U, N, 4, 1, 1.f, a, 1, 4, 1.f, c, 4, 16, 1).wait();
        return *c == 0;
    };
    cases["dot_overtakes_its_queue"] = [&] {
        sycl::queue in_order(q.get_context(), q.get_device(), sycl::property::queue::in_order());
        float *x = filled(0.f), *result = filled(7.f);
        in_order.submit([&](sycl::handler &group) {
            group.host_task([=] { std::this_thread::sleep_for(std::chrono::seconds(1)), *x = 3; });
        });
        col::dot(in_order, 1, x, 1, x, 1, result);
        return in_order.wait(), *result != 9;
    };
    return cases.at(argv[1])() ? 0 : 1;
}

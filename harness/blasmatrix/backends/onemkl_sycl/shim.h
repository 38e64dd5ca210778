// What the generated wrappers are made of. SPACE is mkl or math. With ONEMATH_BACKEND, oneMath is
// given a backend selector, and without it a plain queue.
#include "sycl.h"

#include <complex>
#include <cstdint>
#include <type_traits>

using namespace oneapi::SPACE;

#ifdef ONEMATH_BACKEND
using Target = backend_selector<backend::ONEMATH_BACKEND>;
#else
using Target = sycl::queue &;
#endif

// One function in both layouts. The empty overloads let a library lack the name altogether.
#define FUNCTION(NAME)                                                                             \
    namespace oneapi::SPACE::blas {                                                                \
    namespace column_major { void NAME(); }                                                        \
    namespace row_major { void NAME(); }                                                           \
    }                                                                                              \
    struct NAME##_in {                                                                             \
        template <class... A>                                                                      \
        auto operator()(layout order, A &&...a) -> decltype(blas::column_major::NAME(a...)) {      \
            return order == layout::row_major ? blas::row_major::NAME(a...)                        \
                                              : blas::column_major::NAME(a...);                    \
        }                                                                                          \
    };

template <class Function, class... A>
constexpr bool offered =
    std::is_invocable_v<Function, layout, Target, A..., std::vector<sycl::event> &>;

template <class Function, class... A> int call(Stream *stream, layout order, A... arguments) {
    if constexpr (offered<Function, A...>) {
        return stream->submit([&] {
            Target target{stream->queue};
            return Function()(order, target, arguments..., stream->dependencies);
        });
    }
    return blasmatrix_fail("the library has no such overload");
}

// oneMath's indexes have 64 bits, and the table's 32. The queue is in order, so one cell will do.
template <class Function, class T>
int call_narrowing(Stream *stream, layout order, int64_t n, T *x, int64_t incx, int32_t *result) {
    if (int status = call<Function>(stream, order, n, x, incx, stream->cell)) return status;
    return stream->submit([&] { return stream->queue.memcpy(result, stream->cell, 4); });
}

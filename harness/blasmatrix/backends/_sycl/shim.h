// What the generated wrappers are made of. SPACE is mkl or math. With ONEMATH_BACKEND, oneMath is
// given a backend selector, and without it a plain queue.
#include "sycl.h"

#include <complex>
#include <cstdint>
#include <cstring>
#include <functional>
#include <stdexcept>
#include <string>
#include <type_traits>

using namespace oneapi::SPACE;
using Events = std::vector<sycl::event>;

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
constexpr bool offered = std::is_invocable_v<Function, layout, Target, A &...>;

// With UNIMPLEMENTED, what the library says that it lacks gets a message that starts so.
template <class Function, class... A> auto enter(sycl::queue &queue, layout order, A &...arguments) {
    try {
        Target target{queue};
        return Function()(order, target, arguments...);
#ifdef UNIMPLEMENTED
    } catch (const unimplemented &error) {
        throw std::runtime_error(UNIMPLEMENTED + std::string(error.what()));
    } catch (const unsupported_device &error) {
        throw std::runtime_error(UNIMPLEMENTED + std::string(error.what()));
#endif
    } catch (...) {
        throw;
    }
}

template <class Function, class... A> int with_usm(Stream *stream, layout order, A... arguments) {
    if constexpr (offered<Function, A..., Events>) {
        return stream->submit([&] {
            return enter<Function>(stream->queue, order, arguments..., stream->dependencies);
        });
    }
    return blasmatrix_fail("the library has no such overload");
}

// An operand in the arena, and the buffer that stands for it. A buffer cannot start just anywhere
// in another, so each operand is copied into one of its own, and back whether it is written or not.
template <class T> struct Staged {
    T *address;
    std::shared_ptr<sycl::buffer<T>> buffer;

    Staged(T *address, size_t count)
        : address(address), buffer(std::make_shared<sycl::buffer<T>>(sycl::range<1>(count))) {}
};

template <class A> A &passed(A &argument) { return argument; }
template <class T> sycl::buffer<T> &passed(Staged<T> &operand) { return *operand.buffer; }

enum Direction { into_buffers, into_arena };

template <class A, class Visit> void if_staged(A &, Visit) {}
template <class T, class Visit> void if_staged(Staged<T> &operand, Visit visit) { visit(operand); }

#ifdef ADAPTIVECPP
template <Direction direction, class... A> sycl::event copy_operands(Stream *stream, A &...arguments) {
    sycl::event done;
    auto copy_one = [&](auto &operand) {
        done = stream->queue.submit([&](sycl::handler &group) {
            group.depends_on(stream->dependencies);
            auto &buffer = *operand.buffer;
            if constexpr (direction == into_buffers)
                group.copy(operand.address, sycl::accessor(buffer, group, sycl::write_only, sycl::no_init));
            else
                group.copy(sycl::accessor(buffer, group, sycl::read_only), operand.address);
        });
    };
    (if_staged(arguments, copy_one), ...);
    return done;
}
#else
// By a host task, so the arena must be shared memory. With handler::copy, DPC++ 2025.3 maps the
// buffers for the library's host tasks, and now and then crashes as it releases those maps' events.
template <Direction direction, class... A> sycl::event copy_operands(Stream *stream, A &...arguments) {
    return stream->queue.submit([&](sycl::handler &group) {
        std::vector<std::function<void()>> copies;
        auto add_copy = [&](auto &operand) {
            if constexpr (direction == into_buffers) {
                sycl::accessor to(*operand.buffer, group, sycl::write_only_host_task, sycl::no_init);
                copies.push_back([to, from = operand.address] { std::memcpy(&to[0], from, to.byte_size()); });
            } else {
                sycl::accessor from(*operand.buffer, group, sycl::read_only_host_task);
                copies.push_back([from, to = operand.address] { std::memcpy(to, &from[0], from.byte_size()); });
            }
        };
        (if_staged(arguments, add_copy), ...);
        group.depends_on(stream->dependencies);
        group.host_task([copies] {
            for (auto &copy : copies) copy();
        });
    });
}
#endif

template <class Function, class... A> int with_buffer(Stream *stream, layout order, A... arguments) {
    if constexpr (offered<Function, decltype(passed(arguments))...>) {
        return stream->submit([&] {
            auto keep = [&](auto &operand) { stream->buffers.push_back(operand.buffer); };
            (if_staged(arguments, keep), ...);
            copy_operands<into_buffers>(stream, arguments...);
            enter<Function>(stream->queue_for_buffers(), order, passed(arguments)...);
            return copy_operands<into_arena>(stream, arguments...);
        });
    }
    return blasmatrix_fail("the library has no such overload");
}

// oneMath's indexes have 64 bits, and the table's 32. The queue is in order, so one cell will do.
template <class Call> int narrowing(Stream *stream, int32_t *result, Call call) {
    // An index that the library leaves unwritten must not be taken for the last call's.
    if (int status = guarded([&] { stream->queue.memset(stream->cell, 0x5a, 8); })) return status;
    if (int status = call(stream->cell)) return status;
    return stream->submit([&] { return stream->queue.memcpy(result, stream->cell, 4); });
}

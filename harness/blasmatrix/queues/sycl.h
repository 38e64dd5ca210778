// A stream, as the SYCL runtime's wrapper and a library's shim both see it.
#pragma once
#include <sycl/sycl.hpp>

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <vector>

#if defined(__ADAPTIVECPP__) || defined(__HIPSYCL__)
#define ADAPTIVECPP
#endif

// Keeps the message for this thread, and returns the status of a failed call.
extern "C" int blasmatrix_fail(const char *message);

// No exception may cross into Python.
template <class Body> int guarded(Body body) {
    try {
        body();
        return 0;
    } catch (const std::exception &error) {
        return blasmatrix_fail(error.what());
    } catch (...) {
        return blasmatrix_fail("an exception that is no std::exception");
    }
}

inline void rethrow(sycl::exception_list errors) {
    for (auto &error : errors) std::rethrow_exception(error);
}

struct Stream {
    sycl::queue queue;
    // Memory for an index on its way to the arena.
    int64_t *cell;
    // Handed to the next command, so that it is the library that has to honour them.
    std::vector<sycl::event> dependencies;
    // What the last command returned.
    std::optional<sycl::event> last;
    // Where calls on buffers go. It is out of order, so only the library's accessors order them.
    std::optional<sycl::queue> beside;
    // The buffers of calls that may still be running. Destroying one may wait for its call.
    std::vector<std::shared_ptr<void>> buffers;

    template <class Command> int submit(Command command) {
        last.reset();
        return guarded([&] {
            last = command();
            dependencies.clear();
        });
    }

    sycl::queue &queue_for_buffers() {
        if (!beside) beside.emplace(queue.get_context(), queue.get_device(), rethrow);
        return *beside;
    }
};

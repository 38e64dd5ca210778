// A stream, as the SYCL runtime's wrapper and a library's shim both see it.
#pragma once
#include <sycl/sycl.hpp>

#include <cstdint>
#include <exception>
#include <optional>
#include <vector>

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

struct Stream {
    sycl::queue queue;
    // Device memory for a result on its way to the arena.
    int64_t *cell = sycl::malloc_device<int64_t>(1, queue);
    // Handed to the next command, so that it is the library that has to honour them.
    std::vector<sycl::event> dependencies;
    // What the last command returned.
    std::optional<sycl::event> last;

    template <class Command> int submit(Command command) {
        last.reset();
        return guarded([&] {
            last = command();
            dependencies.clear();
        });
    }
};

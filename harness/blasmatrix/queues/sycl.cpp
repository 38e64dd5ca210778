// The SYCL runtime behind a C interface. For DPC++ it is host code only, so any C++17 compiler
// builds it. With SHARED_MEMORY, the host can reach all that it allocates.
#include "sycl.h"

#include <future>
#include <string>

#ifdef SHARED_MEMORY
constexpr auto memory_kind = sycl::usm::alloc::shared;
#else
constexpr auto memory_kind = sycl::usm::alloc::device;
#endif

#ifdef ADAPTIVECPP
static const std::string implementation = "AdaptiveCpp";

// AdaptiveCpp has no host tasks, so a kernel watches a count of the gates that have opened.
struct Gate {
    volatile uint64_t *opened;
    uint64_t number;

    explicit Gate(sycl::queue &device) {
        static uint64_t made = 0, *count = new (sycl::malloc_host<uint64_t>(1, device)) uint64_t(0);
        opened = count, number = ++made;
    }
    void hold(sycl::handler &group) {
        group.single_task([opened = opened, number = number] {
            while (*opened < number) {}
        });
    }
    void open() { *opened = number; }
};

static void do_nothing(sycl::handler &group) {
    group.single_task([] {});
}
#else
static const std::string implementation = "DPC++";

struct Gate {
    std::promise<void> opening;
    std::shared_future<void> opened = opening.get_future().share();

    explicit Gate(sycl::queue &) {}
    void hold(sycl::handler &group) {
        group.host_task([opened = opened] { opened.wait(); });
    }
    void open() { opening.set_value(); }
};

static void do_nothing(sycl::handler &group) {
    group.host_task([] {});
}
#endif

static thread_local std::string text;

static void *allocate(size_t size, sycl::queue &device) {
    void *memory = sycl::aligned_alloc(256, size, device, memory_kind);
    if (!memory) throw std::bad_alloc();
    return memory;
}

// A queue stands for its device and context. It also carries the arena to and fro.
static sycl::queue like(const sycl::context &context, const sycl::device &device) {
    return sycl::queue(context, device, rethrow, sycl::property::queue::in_order());
}

extern "C" {

int blasmatrix_fail(const char *message) { return text = message, 1; }

const char *blasmatrix_text() { return text.c_str(); }

// Leaves as lines of text: the SYCL, and the device's name, kind, driver and the types that it lacks.
int device_open(sycl::queue **opened, size_t index) {
    return guarded([&] {
        namespace info = sycl::info;
        sycl::device best(sycl::default_selector_v);
        auto platform = best.get_platform();
        auto alike = platform.get_devices(best.get_info<info::device::device_type>());
        auto device = alike[index % alike.size()];
        *opened = new sycl::queue(like(sycl::context(device), device));
        text = implementation + "\n" + device.get_info<info::device::name>() + "\n" +
               (device.is_cpu() ? "cpu\n" : device.is_gpu() ? "gpu\n" : "other\n") +
               platform.get_info<info::platform::name>() + " " +
               device.get_info<info::device::driver_version>() + "\n" +
               (device.has(sycl::aspect::fp16) ? "" : "float16 ") +
               (device.has(sycl::aspect::fp64) ? "" : "float64");
    });
}

int device_reallocate(void **memory, sycl::queue *device, void *old, size_t size) {
    return guarded([&] {
        if (old) sycl::free(old, *device);
        *memory = allocate(size, *device);
    });
}

int device_copy(sycl::queue *device, void *target, const void *source, size_t size) {
    return guarded([&] { device->memcpy(target, source, size).wait_and_throw(); });
}

int stream_open(Stream **opened, sycl::queue *device) {
    return guarded([&] {
        auto cell = static_cast<int64_t *>(allocate(256, *device));
        *opened = new Stream{like(device->get_context(), device->get_device()), cell};
    });
}

int stream_close(Stream *stream) {
    return guarded([&] { sycl::free(stream->cell, stream->queue), delete stream; });
}

int stream_after(Stream *stream, sycl::event *event) {
    return guarded([&] { stream->dependencies.push_back(*event); });
}

int stream_mark(Stream *stream) {
    return stream->submit([&] {
        return stream->queue.submit([&](sycl::handler &group) {
            group.depends_on(stream->dependencies);
            do_nothing(group);
        });
    });
}

int stream_copy(Stream *stream, void *target, const void *source, size_t size) {
    return stream->submit(
        [&] { return stream->queue.memcpy(target, source, size, stream->dependencies); });
}

int stream_hold(Stream *stream, Gate *gate) {
    return stream->submit([&] {
        return stream->queue.submit([&](sycl::handler &group) {
            group.depends_on(stream->dependencies);
            gate->hold(group);
        });
    });
}

int stream_wait(Stream *stream) {
    return guarded([&] {
        stream->queue.wait_and_throw();
        if (stream->beside) stream->beside->wait_and_throw();
        stream->buffers.clear();
    });
}

// The last command's event, or null if it has been taken.
int event_take(sycl::event **taken, Stream *stream) {
    *taken = stream->last ? new sycl::event(*stream->last) : nullptr;
    return stream->last.reset(), 0;
}

int event_done(size_t *done, sycl::event *event) {
    namespace info = sycl::info;
    return guarded([&] {
        auto status = event->get_info<info::event::command_execution_status>();
        *done = status == info::event_command_status::complete;
    });
}

int event_wait(sycl::event *event) {
    return guarded([&] { event->wait_and_throw(); });
}

int event_close(sycl::event *event) { return delete event, 0; }

int gate_make(Gate **made, sycl::queue *device) {
    return guarded([&] { *made = new Gate(*device); });
}

int gate_open(Gate *gate) { return gate->open(), 0; }

int gate_close(Gate *gate) { return delete gate, 0; }
}

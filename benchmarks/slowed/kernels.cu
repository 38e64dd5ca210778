__device__ unsigned long long began;

__device__ unsigned long long now() {
    unsigned long long nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return nanoseconds;
}

extern "C" __global__ void stamp(float) { began = now(); }

extern "C" __global__ void spin(float share) {
    unsigned long long ended = now(), until = ended + (unsigned long long)(share * (ended - began));
    while (now() < until) {}
}

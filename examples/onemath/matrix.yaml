# A starting point for a oneMath-like repository. It has not been tried on a oneMath build.
format: 1

include:
  - {backend: mklcpu, suite: gtest, toolchain: dpcpp}
  # The queue path is fixed at compile time, by whether the compiler has native command enqueue.
  - {backend: [cublas, rocblas], suite: gtest, toolchain: [dpcpp, adaptivecpp]}
  - {backend: [cublas, rocblas], suite: gtest, toolchain: dpcpp_older, queue: host_task}

defaults:
  timeout_minutes: 120
  case_timeout_seconds: 120
  build: |
    cmake -S . -B build -G Ninja -DTARGET_DOMAINS=blas -DENABLE_MKLGPU_BACKEND=OFF \
      -DENABLE_MKLCPU_BACKEND=OFF $BACKEND_FLAGS $TOOLCHAIN_FLAGS
    cmake --build build --target test_main_blas_{api}
  binary: build/bin/test_main_blas_{api}

rules:
  - match: {backend: mklcpu}
    runner: [self-hosted, oneapi]
    env: {BACKEND_FLAGS: -DENABLE_MKLCPU_BACKEND=ON}
  - match: {backend: cublas}
    runner: [self-hosted, nvidia]
    env: {BACKEND_FLAGS: -DENABLE_CUBLAS_BACKEND=ON, ONEAPI_DEVICE_SELECTOR: "cuda:*"}
  - match: {backend: rocblas}
    runner: [self-hosted, amd]
    env:
      BACKEND_FLAGS: -DENABLE_ROCBLAS_BACKEND=ON -DHIP_TARGETS=gfx90a
      ONEAPI_DEVICE_SELECTOR: "hip:*"
  - match: {toolchain: [dpcpp, dpcpp_older]}
    env: {CXX: "/opt/{toolchain}/bin/clang++"}
  - match: {toolchain: adaptivecpp}
    env: {TOOLCHAIN_FLAGS: -DONEMATH_SYCL_IMPLEMENTATION=adaptivecpp}
    events: nightly
    required: false

changes:
  - {paths: src/blas/backends/cublas/*, backends: cublas}
  - {paths: src/blas/backends/rocblas/*, backends: rocblas}
  - {paths: tests/unit_tests/blas/level3/gemm*, routines: "?gemm"}
  - {paths: [docs/*, src/dft/*, src/lapack/*, src/rng/*, src/sparse_blas/*], backends: []}

# The cells of a oneMath repository. blasmatrix's docs/onemath.md explains them.
#
# They all call a script that is yours to write:
#
#   .github/scripts/build-blas.sh BACKEND FOLDER
#
# It builds that one BLAS backend into FOLDER, with libonemath.so and both test binaries.
# Pass it $CXX as CMAKE_CXX_COMPILER, and give it REF_BLAS_ROOT.
format: 1

include:
  # A hosted runner can do these. `onemath` is blasmatrix's conformance and queue suites, and the
  # variant is oneMath's backend. A gtest cell runs oneMath's own tests, on the same build.
  - {backend: onemath, variant: netlib, toolchain: conda}
  - {backend: netlib, suite: gtest, toolchain: conda}

  # These need runners of your own. Make them required once the runners are there.
  - backend: onemath
    variant: [mklcpu, cublas, rocblas]
    toolchain: dpcpp
    required: false
  - backend: [mklcpu, cublas, rocblas]
    suite: gtest
    toolchain: dpcpp
    required: false
  # The queue path is fixed at compile time, by whether the compiler has native command enqueue.
  - backend: [cublas, rocblas]
    suite: gtest
    toolchain: dpcpp_older
    queue: host_task
    events: nightly
    required: false
  - backend: onemath
    variant: [cublas, rocblas]
    toolchain: adaptivecpp
    events: nightly
    required: false

defaults:
  timeout_minutes: 120

rules:
  # Each backend and compiler has a folder of its own. Cells with one `build` and `env` share it.
  - match: {backend: onemath}
    build: .github/scripts/build-blas.sh {variant} build/{variant}-{toolchain}
    library: build/{variant}-{toolchain}/lib/libonemath_blas_{variant}.so
    tier: {pull_request: quick, nightly: standard}
    # To leave a family of tests out:
    # without: {test_arguments: an invalid argument hangs the netlib backend}
  - match: {suite: gtest}
    build: .github/scripts/build-blas.sh {backend} build/{backend}-{toolchain}
    binary: build/{backend}-{toolchain}/bin/test_main_blas_{api}
    case_timeout_seconds: 120

  - match: {toolchain: conda}
    runner: ubuntu-latest
    setup: |
      sudo apt-get update && sudo apt-get install -y libblas-dev
      "$CONDA/bin/conda" create -qy -p /tmp/dpcpp --override-channels -c conda-forge dpcpp_linux-64
    # oneMath's test binaries have no run path to the SYCL runtime.
    env: {CXX: /tmp/dpcpp/bin/icpx, LD_LIBRARY_PATH: /tmp/dpcpp/lib}
  - match: {toolchain: [dpcpp, dpcpp_older]}
    env: {CXX: "/opt/{toolchain}/bin/clang++"}
  - match: {toolchain: adaptivecpp}
    env: {CXX: /opt/adaptivecpp/bin/acpp}

  - {match: {variant: mklcpu}, runner: &oneapi [self-hosted, oneapi]}
  - {match: {backend: mklcpu}, runner: *oneapi}
  - {match: {variant: cublas}, runner: &nvidia [self-hosted, nvidia]}
  - {match: {backend: cublas}, runner: *nvidia}
  - {match: {variant: rocblas}, runner: &amd [self-hosted, amd]}
  - {match: {backend: rocblas}, runner: *amd}

changes:
  - {paths: src/blas/backends/cublas/*, backends: [cublas, onemath]}
  - {paths: src/blas/backends/rocblas/*, backends: [rocblas, onemath]}
  - {paths: tests/unit_tests/blas/level3/gemm*, routines: "?gemm"}
  - {paths: [docs/*, src/dft/*, src/lapack/*, src/rng/*, src/sparse_blas/*], backends: []}

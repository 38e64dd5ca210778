format: 1

include:
  # blasmatrix's own suites, on the library that the pull request builds.
  - backend: custom
    api: rt
    build: make build/libtinyblas.so
    library: build/libtinyblas.so
    tier: {pull_request: quick, nightly: standard}

  # The project's GoogleTest binaries. Both cells share one build.
  - backend: custom
    api: [ct, rt]
    suite: gtest
    setup: test -d /usr/include/gtest || (sudo apt-get update && sudo apt-get install -y libgtest-dev)
    build: make
    binary: build/test_main_blas_{api}

changes:
  - {paths: src/level1.c, routines: [daxpy, ddot]}
  - {paths: src/gemm.c, routines: dgemm}
  - {paths: "*.md", backends: []}

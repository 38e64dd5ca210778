# The cells that blasmatrix runs on each pull request. `blasmatrix matrix` lists and checks them,
# and `blasmatrix matrix --schema` describes every key.
format: 1

defaults:
  runner: ubuntu-latest
  tier: {pull_request: quick, nightly: standard}
  timeout_minutes: 30

include:
  # The OpenBLAS that comes with blasmatrix. It shows that the workflows work, and tests nothing
  # of yours: delete it once one of the entries below is filled in.
  - {backend: openblas, api: rt}

  # blasmatrix's own tests, on a library with BLAS or CBLAS symbols.
  # - backend: custom
  #   api: rt
  #   build: BUILD
  #   library: build/libblas.so

  # Your GoogleTest binaries. Cells with the same `build` and `env` share one build.
  # - backend: custom
  #   suite: gtest
  #   api: [ct, rt]
  #   build: BUILD
  #   binary: build/test_main_blas_{api}

  # A cell for a GPU runner of your own. The verdict does not wait for one that is not required.
  # - backend: cublas
  #   runner: [self-hosted, nvidia]
  #   extras: cublas
  #   required: false

# What a pull request runs, by the paths that it changes. Any other path runs everything.
changes:
  - {paths: [docs/*, "*.md"], backends: []}

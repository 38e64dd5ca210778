format: 1
include:
  - {backend: custom, api: rt, routines: [ddot, dcopy, dscal], expectations: known.yaml}
  - {backend: custom, api: rt, suite: gtest, env: {CASES: 6, ACT: "1:fail"}}
  - {backend: custom, api: rt, suite: perf, shapes: "dscal:64"}
defaults:
  tier: quick
  jobs: 1
  library: build/libtiny.so
  binary: build/test_main_blas_{api}
  args: --gtest_filter=*Single*

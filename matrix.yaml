# yaml-language-server: $schema=harness/blasmatrix/ci/matrix.schema.json
# Every cell that nox and the workflows run. docs/matrix.md describes each key.
format: 1

axes:
  backend:
    [openblas, openblas64, mkl, blis, netlib, cublas, cublaslt, rocblas, clblast, onemkl_sycl,
     portable]
  queue: [in_order, discard_events, out_of_order, host_task, graph, external]
  api: [rt, ct]

# What applications use on each vendor. Elsewhere it is in_order, with events.
default_queue:
  cublas: discard_events
  cublaslt: discard_events
  rocblas: discard_events

exclude:
  - backend: [openblas, openblas64, mkl, blis, netlib]
    queue: [discard_events, graph, external]
    reason: a CPU library has no device events, graphs or streams
  - backend: [clblast, onemkl_sycl, portable]
    queue: [graph, external]
    reason: OpenCL and SYCL have no graphs or CUDA streams, and portable mostly runs on OpenCL
  - {backend: rocblas, queue: graph, reason: CuPy's ROCm build cannot capture a graph}

include:
  # OpenBLAS picks its kernels by CPU. These force each family that a runner can execute.
  - {backend: openblas, api: rt, variant: Prescott, cpu_flags: pni}
  - {backend: openblas, api: rt, variant: Nehalem, cpu_flags: sse4_2}
  - {backend: openblas, api: rt, variant: Sandybridge, cpu_flags: avx}
  - {backend: openblas, api: rt, variant: Haswell, cpu_flags: [avx2, fma]}
  - backend: openblas
    api: rt
    variant: SkylakeX
    cpu_flags: [avx512f, avx512cd, avx512bw, avx512dq, avx512vl]
    required: false # only some hosted runners have AVX-512
  # Other architectures, under QEMU. A variant starts with its architecture, so they sort together.
  - {backend: openblas, api: rt, variant: aarch64_neon, cpu: neoverse-n1}
  - {backend: openblas, api: rt, variant: aarch64_neon_a53, cpu: cortex-a53}
  - {backend: openblas, api: rt, variant: aarch64_neon_a57, cpu: cortex-a57}
  - {backend: openblas, api: rt, variant: aarch64_sve128, cpu: neoverse-n2}
  - {backend: openblas, api: rt, variant: aarch64_sve256, cpu: neoverse-v1}
  - {backend: openblas, api: rt, variant: aarch64_sve512, cpu: a64fx}
  - backend: openblas
    api: rt
    variant: aarch64_sme128
    cpu: max,sve-default-vector-length=16,sme-default-vector-length=16
  - backend: openblas
    api: rt
    variant: aarch64_sme256
    cpu: max,sve-default-vector-length=32,sme-default-vector-length=32
  - backend: openblas
    api: rt
    variant: aarch64_sme512
    cpu: max,sve-default-vector-length=16,sme-default-vector-length=64
  - {backend: openblas, api: rt, variant: ppc64le_power8, cpu: power8}
  - {backend: openblas, api: rt, variant: ppc64le_power9, cpu: power9}
  - {backend: openblas, api: rt, variant: ppc64le_power10, cpu: power10}
  - {backend: openblas, api: rt, variant: riscv64_rvv128, cpu: "rv64,v=true,vlen=128"}
  - {backend: openblas, api: rt, variant: riscv64_rvv256, cpu: "rv64,v=true,vlen=256"}
  - {backend: openblas, api: rt, variant: s390x_z13, cpu: "max,vxeh=off,vxeh2=off"}
  - {backend: openblas, api: rt, variant: s390x_z14, cpu: max}
  - {backend: openblas, api: rt, variant: i686_nehalem, cpu: Nehalem}
  - {backend: portable, queue: in_order, variant: cuda}
  - {backend: [openblas, cublas, cublaslt, rocblas], api: rt, suite: perf}

defaults:
  runner: ubuntu-latest
  tier: {pull_request: quick, nightly: standard}
  timeout_minutes: 30

rules:
  - match: {backend: [openblas, cublas, rocblas], queue: [in_order, discard_events]}
    tier: {pull_request: standard, nightly: full}
  - match: {variant: [Prescott, Nehalem, Sandybridge, Haswell, SkylakeX]}
    env: {OPENBLAS_CORETYPE: "{variant}"}
    tier: {pull_request: quick, nightly: standard}
  - match:
      backend: [openblas64, mkl, blis, netlib, clblast, onemkl_sycl, portable]
      queue: [discard_events, out_of_order, host_task]
    events: nightly

  - match: {backend: [openblas64, mkl, cublas, rocblas, clblast, onemkl_sycl, portable]}
    extras: "{backend}"
  # These are slow, and one's OpenCL driver would become another's default device.
  - match: {backend: [clblast, onemkl_sycl, portable]}
    job: "{backend}"
  - match: {backend: [mkl, onemkl_sycl]}
    large: true
  - match: {backend: blis}
    setup: sudo apt-get update && sudo apt-get install -y libblis-serial-dev
  - match: {backend: netlib}
    setup: sudo apt-get update && sudo apt-get install -y libblas-dev
  - match: {backend: [clblast, portable]}
    setup: sudo apt-get update && sudo apt-get install -y libclblast-dev pocl-opencl-icd

  # Each architecture has a job. Emulation is slow, so pull requests get a few of its cells.
  - match:
      variant:
        [aarch64_neon, aarch64_neon_a53, aarch64_neon_a57, aarch64_sve128, aarch64_sve256,
         aarch64_sve512, aarch64_sme128, aarch64_sme256, aarch64_sme512]
    arch: aarch64
    job: aarch64
    events: nightly
    tier: quick
    setup: >-
      sudo apt-get update && sudo apt-get install -y debian-archive-keyring python-apt-common
      gcc-aarch64-linux-gnu && blasmatrix setup aarch64
  - match: {variant: [ppc64le_power8, ppc64le_power9, ppc64le_power10]}
    arch: ppc64le
    job: ppc64le
    events: nightly
    tier: quick
    setup: >-
      sudo apt-get update && sudo apt-get install -y debian-archive-keyring python-apt-common
      gcc-powerpc64le-linux-gnu && blasmatrix setup ppc64le
  - match: {variant: [riscv64_rvv128, riscv64_rvv256]}
    arch: riscv64
    job: riscv64
    events: nightly
    tier: quick
    setup: >-
      sudo apt-get update && sudo apt-get install -y debian-archive-keyring python-apt-common
      gcc-riscv64-linux-gnu && blasmatrix setup riscv64
  - match: {variant: [s390x_z13, s390x_z14]}
    arch: s390x
    job: s390x
    events: nightly
    tier: quick
    setup: >-
      sudo apt-get update && sudo apt-get install -y debian-archive-keyring python-apt-common
      gcc-s390x-linux-gnu && blasmatrix setup s390x
  - match: {variant: [i686_nehalem]}
    arch: i686
    job: i686
    events: nightly
    tier: quick
    setup: >-
      sudo apt-get update && sudo apt-get install -y debian-archive-keyring python-apt-common
      gcc-i686-linux-gnu && blasmatrix setup i686
  - match: {variant: [aarch64_neon, aarch64_sve256, aarch64_sme512, s390x_z14]}
    events: [pull_request, nightly]
  - match: {variant: [aarch64_neon, aarch64_sve256, aarch64_sme512]}
    tier: {pull_request: quick, nightly: standard}

  - match: {backend: cublaslt}
    extras: cublas
  - match: {backend: cublaslt, queue: discard_events}
    tier: standard
  - match: {backend: [cublas, cublaslt]}
    runner: [self-hosted, nvidia]
    device: &nvidia [/dev/nvidiactl, /usr/lib/wsl/lib/libcuda.so.1]
  - match: {backend: portable, variant: cuda}
    runner: [self-hosted, nvidia]
    device: *nvidia
    env: {BLASMATRIX_PORTABLE_DEVICE: cuda}
    extras: cublas
    setup: ""
    job: ""
  - match: {backend: rocblas}
    runner: [self-hosted, amd]
    device: /dev/kfd
    required: false

changes:
  - paths: [docs/*, "*.md", LICENSE]
    backends: []

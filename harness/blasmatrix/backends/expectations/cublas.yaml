# Faults of cuBLAS itself, seen with 13.1.0 on an H100 and an H200.
# `blasmatrix repro EXAMPLE --backend cublas` writes a C file that shows each.
deviations:
  - reason: With scalars on the device, an alpha of 0 is multiplied in, so NaN in A or B reaches C.
    routines: "?gemm"
    seen: &seen ==13.1.*
    symptom: &nan unexpected NaN or infinity
    when: {interface: device, alpha: 0}
    example: dgemm:transa=N,transb=N,m=2,n=1,k=1,alpha=0,beta=1,interface=device

  - reason: &thin With scalars on the device and sums of one term, an alpha of 0 is multiplied in.
    routines: "?gemv"
    seen: *seen
    symptom: *nan
    when: {interface: device, alpha: 0, trans: N, n: 1}
    example: dgemv:trans=N,m=3,n=1,alpha=0,beta=1,interface=device
  - reason: *thin
    routines: "?gemv"
    seen: *seen
    symptom: *nan
    when: {interface: device, alpha: 0, trans: [T, C], m: 1}
    example: dgemv:trans=T,m=1,n=3,alpha=0,beta=1,interface=device

  - reason: &blocked With scalars on the device and A past order 128, an alpha of 0 is multiplied in.
    routines: "?trmm"
    seen: *seen
    symptom: *nan
    when: {interface: device, alpha: 0, side: L, m: 129..}
    sometimes: true
    example: ztrmm:side=L,uplo=L,transa=N,diag=N,m=192,n=7,alpha=0,interface=device
  - reason: *blocked
    routines: "?trmm"
    seen: *seen
    symptom: *nan
    when: {interface: device, alpha: 0, side: R, n: 129..}
    sometimes: true
    example: ztrmm:side=R,uplo=L,transa=N,diag=N,m=7,n=192,alpha=0,interface=device

  - reason: An alpha of 0 is multiplied in, so NaN in A reaches C.
    routines: "?syrk"
    seen: *seen
    symptom: *nan
    when: {alpha: 0}
    example: dsyrk:uplo=U,trans=N,n=1,k=1,alpha=0,beta=2,interface=host

  - reason: With alpha = 0, A and B are read, though the manual says that they need not be valid.
    routines: "?trsm"
    seen: *seen
    symptom: *nan
    when: {alpha: 0}
    example: dtrsm:side=L,uplo=L,transa=N,diag=N,m=1,n=1,alpha=0,interface=host

  - reason: With alpha = 0 past order 64, NaN comes from operands that the manual says are not read.
    routines: "?trsm_batch"
    seen: *seen
    symptom: *nan
    when: {alpha: 0, side: R, uplo: L, transa: [T, C], n: 65..}
    sometimes: true
    example: dtrsm_batch:side=R,uplo=L,transa=T,diag=N,m=1,n=65,alpha=0,groups=1,batch=1,interface=host

  - reason: When the first group has k = 0 and beta is 0, NaN in the old C of later groups stays.
    routines: [sgemm_batch, dgemm_batch]
    seen: *seen
    symptom: *nan
    when: {interface: [host, host64], k: 0, beta: 0, groups: 2..}
    example: dgemm_batch:transa=T,transb=T,m=6,n=5,k=0,alpha=1,beta=0,groups=2,batch=3,interface=host

  - reason: &subnormal Subnormal elements are lost.
    routines: [snrm2, scnrm2]
    seen: *seen
    symptom: &inexact [wrong value, lost precision]
    when: {data: mixed, scale: ..-110}
    example: snrm2:n=1,scale=-140,data=mixed,interface=host
  - reason: *subnormal
    routines: [dnrm2, dznrm2]
    seen: *seen
    symptom: *inexact
    when: {data: mixed, scale: ..-992}
    example: dnrm2:n=1,scale=-1050,data=mixed,interface=host

  - reason: A real part near the least normal number spoils the share of a far larger imaginary part.
    routines: [scnrm2, dznrm2]
    seen: *seen
    symptom: *inexact
    when: {data: mixed, scale: -50..-10}
    example: scnrm2:n=18,salt=1408,scale=-34,data=mixed,interface=host

  - reason: &workspace It fails to allocate once x is past 32 MiB, the size of a handle's workspace.
    routines: ztbmv
    seen: *seen
    symptom: valid call refused
    when: {n: 2090000..}
    where: &uncaptured {queue: [in_order, discard_events, out_of_order, host_task, external]}
    example: ztbmv:uplo=U,trans=T,diag=N,n=2200000,k=0,interface=host
  - reason: *workspace
    routines: [dtbmv, ctbmv]
    seen: *seen
    symptom: valid call refused
    when: {n: 4190000..}
    where: *uncaptured
    example: dtbmv:uplo=U,trans=T,diag=N,n=4300000,k=0,interface=host
  - reason: *workspace
    routines: stbmv
    seen: *seen
    symptom: valid call refused
    when: {n: 8380000..}
    where: *uncaptured
    example: stbmv:uplo=U,trans=T,diag=N,n=8500000,k=0,interface=host

  - reason: &unchecked Only lda is checked, and only when there is work to do.
    routines: "?gemv"
    seen: *seen
    symptom: invalid call accepted
    when: {invalid: [trans, m, n, incx, incy]}
    example: dgemv:trans=N,m=2,n=3,alpha=1,beta=1,invalid=n,interface=host
  - reason: *unchecked
    routines: "?gemv"
    seen: *seen
    symptom: invalid call accepted
    when: {invalid: lda, n: 0}
    example: dgemv:trans=N,m=3,n=0,alpha=1,beta=1,invalid=lda,interface=host
  - reason: *unchecked
    routines: "?gemv"
    seen: *seen
    symptom: invalid call accepted
    when: {invalid: lda, alpha: 0, beta: 1, interface: host}
    example: dgemv:trans=N,m=2,n=1,alpha=0,beta=1,invalid=lda,interface=host

  - reason: Both T and C are taken, where BLAS allows one of them.
    routines: [csyrk, zsyrk, csyr2k, zsyr2k, "?herk", "?her2k"]
    seen: *seen
    symptom: invalid call accepted
    when: {invalid: trans}
    example: zherk:uplo=U,trans=C,n=3,k=2,alpha=1,beta=1,invalid=trans,interface=host

  - reason: >-
      Many shapes that meet the manual's conditions are not supported: most with B transposed, and
      some others whose k is no multiple of 4.
    routines: gemm_s8s8s32*
    seen: *seen
    symptom: valid call refused
    example: gemm_s8s8s32:transa=N,transb=N,m=1,n=4,k=2,alpha=-3,lda=4,ldb=16,beta=0,interface=host

  - reason: &split When k is split, terms that are fewer than the splits and left over are dropped.
    routines: &mixed [gemm_f16f16f32*, gemm_bf16bf16f32*]
    seen: *seen
    symptom: wrong value
    launches: nvjet_*_splitK_*
    when: {k: ..16384, k % 64: 1..15}
    sometimes: true
    example: gemm_f16f16f32:transa=N,transb=T,m=8,n=8,k=2561,alpha=1,beta=0,data=periodic,interface=host
  - reason: *split
    routines: *mixed
    seen: *seen
    symptom: wrong value
    launches: nvjet_*_splitK_*
    when: {k: 16385.., k % 64: 1..63}
    sometimes: true
    example: gemm_f16f16f32:transa=T,transb=N,m=8,n=4,k=66600,alpha=1,beta=1,ldc=16,data=periodic,interface=host

  - reason: &tail Sums of several steps lose as many terms as k lacks of a multiple of 4.
    routines: gemm_s8s8s32*
    seen: *seen
    symptom: wrong value
    launches: &igemm "*cutlass1x*Igemm*"
    when: {k: 33.., k % 4: 1..3}
    example: gemm_s8s8s32:transa=N,transb=N,m=4,n=32,k=130,alpha=1,lda=4,ldb=132,beta=1,interface=host
  # Capturing these calls fails, so their kernels have no names.
  - reason: *tail
    routines: gemm_s8s8s32_batch
    seen: *seen
    symptom: wrong value
    when: {transb: N, n: 32.., k: 129.., k % 4: 1..3}
    sometimes: true
    example: gemm_s8s8s32_batch:transa=N,transb=N,m=4,n=32,k=130,alpha=1,lda=4,ldb=132,beta=1,groups=1,batch=1,interface=host
  - reason: *tail
    routines: gemm_s8s8s32_batch
    seen: *seen
    symptom: wrong value
    when: {transa: [T, C], transb: [T, C], m: 32.., n: 8.., k: 129.., k % 4: 1..3}
    sometimes: true
    example: gemm_s8s8s32_batch:transa=T,transb=T,m=32,n=8,k=130,alpha=1,lda=132,ldb=8,beta=1,groups=1,batch=1,interface=host

  - reason: With no workspace, the kernels are launched all the same.
    routines: [izamax, izamin]
    seen: *seen
    symptom: crash
    when: {handle: no-workspace}
    example: izamax:n=1,interface=device,handle=no-workspace

  - reason: With no workspace and A past order 64, it never returns.
    routines: "?trsm_batch"
    seen: *seen
    symptom: hang
    when: {handle: no-workspace}
    sometimes: true
    example: dtrsm_batch:side=L,uplo=L,transa=N,diag=N,m=65,n=1,alpha=1,groups=1,batch=3,interface=host,handle=no-workspace

  - reason: With no workspace, groups after the first are not computed, and the status is success.
    routines: [sgemm_batch, dgemm_batch]
    seen: *seen
    symptom: [wrong value, unexpected NaN or infinity]
    when: {handle: no-workspace, groups: 2..}
    sometimes: true
    example: dgemm_batch:transa=N,transb=N,m=1,n=1,k=1,alpha=1,beta=0,groups=2,batch=1,interface=host,handle=no-workspace

  - reason: With FP64 emulation and one conjugated column, the sum is wrong or the call faults.
    routines: zgemv
    seen: *seen
    symptom: [crash, wrong value]
    launches: &emulating "*imma_emu*"
    when: {handle: emulated, trans: C, n: 1}
    sometimes: true
    example: zgemv:trans=C,m=2,n=1,alpha=1,incy=2,beta=1,interface=host,handle=emulated

  - reason: With FP64 emulation and A conjugated, a strided x is read in the wrong places.
    routines: zgemv
    seen: *seen
    symptom: [crash, wrong value, unexpected NaN or infinity]
    launches: *emulating
    when: {handle: emulated, trans: C, incx: [..-1, 2..]}
    sometimes: true
    example: zgemv:trans=C,m=2,n=1,alpha=1,incx=2,beta=1,interface=host,handle=emulated

  - reason: With FP64 emulation and A conjugated, a strided y gets wrong sums.
    routines: zgemv
    seen: *seen
    symptom: [crash, wrong value]
    launches: *emulating
    when: {handle: emulated, trans: C, incy: [..-1, 2..]}
    sometimes: true
    example: zgemv:trans=C,m=1,n=2,alpha=1,incy=2,beta=1,interface=host,handle=emulated

  # Operands that span more than 2^31 elements.
  - reason: The kernels of gemv, which thin products use too, index in 32 bits.
    routines: ["?gemv", "?gemm", "?gemm3m", gemm_f16f16f32, gemm_bf16bf16f32, gemm_s8s8f32]
    seen: *seen
    symptom: &astray [crash, wrong value, unexpected NaN or infinity]
    launches: ["*gemv2[NT]_kernel*", "*gemvx*", "*gemmSN_*64addr*"]
    when: {place: far}
    example: sgemm:transa=N,transb=N,m=1,n=136,k=7,alpha=1,beta=1,interface=host,focus=c,place=far

  - reason: A leading dimension of 2^31 bytes or more is cut short.
    routines: [gemm_f16f16f32, gemm_bf16bf16f32]
    seen: *seen
    symptom: *astray
    launches: nvjet_*
    when: {place: far, lines: ..8}
    sometimes: true
    example: gemm_f16f16f32:transa=N,transb=T,m=48,n=80,k=2,alpha=1,beta=0,interface=host,focus=a,place=far

  - reason: The kernel for leading dimensions past 2^31 elements gives wrong results.
    routines: [gemm_f16f16f32, gemm_bf16bf16f32]
    seen: *seen
    symptom: [wrong value, unexpected NaN or infinity]
    launches: "*batch_gemm_kernel_64addr*"
    when: {place: far, interface: host64}
    sometimes: true
    example: gemm_f16f16f32:transa=C,transb=N,m=1,n=48,k=8,alpha=1,beta=0,data=periodic,interface=host64,focus=a,place=far

  - reason: &narrow The kernel indexes in 32 bits.
    routines: gemm_s8s8s32
    seen: *seen
    symptom: *astray
    launches: *igemm
    when: {place: far}
    example: gemm_s8s8s32:transa=N,transb=N,m=4,n=160,k=1,alpha=2,lda=16,ldb=16,beta=0,ldc=16,interface=host,focus=c,place=far
  - reason: *narrow
    routines: ["?syr2k", "?her2k"]
    seen: *seen
    symptom: *astray
    launches: sm90_xmma_*2k_*
    when: {place: far}
    example: ssyr2k:uplo=U,trans=T,n=32,k=32,alpha=1,beta=1,interface=host,focus=b,place=far
  - reason: *narrow
    routines: ["?trsv", "?trsm"]
    seen: *seen
    symptom: *astray
    launches: ["*trsv_ln_exec_up_64addr*", "*trsm_ln_up_kernel*"]
    when: {place: far, focus: a}
    example: strsv:uplo=U,trans=N,diag=N,n=1,interface=host,focus=a,place=far
  - reason: *narrow
    routines: "?trmm"
    seen: *seen
    symptom: [wrong value, unexpected NaN or infinity]
    launches: "*trmm_right_kernel_core*"
    when: {place: far, interface: host64}
    example: strmm:side=R,uplo=U,transa=N,diag=U,m=33,n=33,alpha=1,interface=host64,focus=a,place=far
  - reason: The kernel's index wraps round at 2^32 elements.
    routines: "?trmm"
    seen: *seen
    symptom: [wrong value, unexpected NaN or infinity]
    launches: "*trmm_right_kernel_core*"
    when: {place: far, m: ..5, n: 5}
    example: strmm:side=R,uplo=U,transa=N,diag=N,m=1,n=5,alpha=1,interface=host,focus=b,place=far
  - reason: *narrow
    routines: ["?omatadd", "?omatcopy"]
    seen: *seen
    symptom: *astray
    launches: "*scal_kernel*"
    when: {place: far}
    example: somatadd:transa=N,transb=N,m=1,n=8,alpha=1,beta=0,interface=host,focus=a,place=far

  - reason: Some calls with so large a matrix are not supported, which the manual does not say.
    routines: [zgemv, gemm_s8s8f32]
    seen: *seen
    symptom: valid call refused
    when: {place: far}
    sometimes: true
    example: zgemv:trans=T,m=8,n=32,alpha=1,incx=-2,beta=1,interface=host,focus=a,place=far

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

  - reason: When k is split, the few terms that are left over after the last whole step are dropped.
    routines: [hgemm*, gemm_f16f16f32*, gemm_bf16bf16f32*]
    seen: *seen
    symptom: wrong value
    launches: nvjet_*_splitK_*
    example: gemm_f16f16f32:transa=N,transb=T,m=8,n=8,k=2561,alpha=1,beta=1,data=periodic,interface=host

  - reason: Past k = 128, the terms after the last multiple of 4 are dropped.
    routines: gemm_s8s8s32*
    seen: *seen
    symptom: wrong value
    when: {k: 129.., k % 4: 1..3}
    example: gemm_s8s8s32:transa=N,transb=N,m=4,n=32,k=130,alpha=1,lda=4,ldb=132,beta=1,interface=host

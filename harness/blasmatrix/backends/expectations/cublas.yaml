# Seen with cuBLAS 13.1.0 on an H100.
deviations:
  - reason: with scalars on the device, gemm multiplies by an alpha of 0, so NaN in A or B reaches C
    routines: "?gemm"
    symptom: unexpected NaN or infinity
    when: {interface: device, alpha: 0}
    versions: ==13.*
    example: dgemm:transa=N,transb=N,m=2,n=1,k=1,alpha=0,lda=2,ldb=1,beta=1,ldc=2,interface=device

  - reason: with scalars on the device, gemv of a single column multiplies by an alpha of 0
    routines: "?gemv"
    symptom: unexpected NaN or infinity
    when: {interface: device, alpha: 0, trans: N, n: 1}
    versions: ==13.*
    example: dgemv:trans=N,m=3,n=1,alpha=0,lda=3,incx=1,beta=1,incy=1,interface=device

  - reason: with scalars on the device, transposed gemv of a single row multiplies by an alpha of 0
    routines: "?gemv"
    symptom: unexpected NaN or infinity
    when: {interface: device, alpha: 0, trans: [T, C], m: 1}
    versions: ==13.*
    example: dgemv:trans=T,m=1,n=3,alpha=0,lda=1,incx=1,beta=1,incy=1,interface=device

  - reason: syrk multiplies by an alpha of 0, so NaN in A reaches C
    routines: "?syrk"
    symptom: unexpected NaN or infinity
    when: {alpha: 0}
    versions: ==13.*
    example: dsyrk:uplo=U,trans=N,n=1,k=1,alpha=0,lda=1,beta=1,ldc=1,interface=host

  - reason: trsm reads A and B when alpha is 0, though its manual says that they need not be valid
    routines: "?trsm"
    symptom: unexpected NaN or infinity
    when: {alpha: 0}
    versions: ==13.*
    example: dtrsm:side=L,uplo=L,transa=N,diag=N,m=1,n=1,alpha=0,lda=1,ldb=1,interface=host

  - reason: when the first group has k = 0, the later groups read C although beta is 0
    routines: dgemm_batch
    symptom: unexpected NaN or infinity
    when: {interface: host, k: 0, beta: 0, groups: 2..}
    versions: ==13.*
    example: dgemm_batch:transa=T,transb=T,m=6,n=5,k=0,alpha=1,lda=1,ldb=5,beta=0,ldc=6,groups=2,batch=3,interface=host

  - reason: nrm2 takes subnormal elements for zero
    routines: snrm2, scnrm2
    symptom: [wrong value, lost precision]
    when: {data: mixed, scale: ..-114}
    versions: ==13.*
    example: snrm2:n=1,incx=1,scale=-140,interface=host,data=mixed

  - reason: nrm2 takes subnormal elements for zero
    routines: dnrm2, dznrm2
    symptom: [wrong value, lost precision]
    when: {data: mixed, scale: ..-996}
    versions: ==13.*
    example: dnrm2:n=1,incx=1,scale=-1050,interface=host,data=mixed

  - reason: gemv returns success for a bad option, size or increment, and does nothing
    routines: "?gemv"
    symptom: invalid call accepted
    when: {invalid: [trans, m, n, incx, incy]}
    versions: ==13.*
    example: dgemv:trans=N,m=2,n=3,alpha=1,lda=2,incx=1,beta=1,incy=1,interface=host,invalid=n

  - reason: complex rank updates take both T and C, of which BLAS allows each only one
    routines: csyrk, zsyrk, csyr2k, zsyr2k, ?herk, ?her2k
    symptom: invalid call accepted
    when: {invalid: trans}
    versions: ==13.*
    example: zherk:uplo=U,trans=C,n=3,k=2,alpha=1,lda=3,beta=1,ldc=3,interface=host,invalid=trans

  - reason: int8 gemm is not supported with B transposed, though its manual's conditions are met
    routines: gemm_s8s8s32*
    symptom: valid call refused
    when: {transb: [T, C]}
    versions: ==13.*
    example: gemm_s8s8s32:transa=N,transb=T,m=4,n=4,k=4,alpha=1,lda=4,ldb=4,beta=0,ldc=4,interface=host

# Faults of MKL itself, for each of which `blasmatrix repro EXAMPLE --backend mkl` writes a C file.
deviations:
  - reason: It squares its inputs unscaled, so it overflows and underflows needlessly.
    routines: crotg, zrotg
    symptom: [wrong value, unexpected NaN or infinity]
    when: {data: mixed}
    seen: ">=2026.2,<2026.4"
    example: crotg:a=1e-30,b=1e-30j,data=mixed

  - reason: It never returns when d1·x1² + d2·y1² is within rounding of zero.
    routines: "?rotmg"
    symptom: hang
    when: {data: wide}
    seen: ==2026.2.*
    example: drotmg:d1=1,d2=-24.999999999999996,x1=5,y1=1,data=wide

  - reason: It rescales its weights by a constant that is not quite a power of two.
    routines: "?rotmg"
    symptom: wrong value
    when: {data: mixed}
    seen: ">=2026.2,<2026.4"
    example: srotmg:d1=2.786146868771766e-09,d2=365340.34375,x1=-1.25,y1=-1.75,data=mixed

  - reason: >-
      In a row-major call with the conjugate transpose, an empty y is taken for a failed allocation.
      It then crashes or skips the later groups.
    routines: cgemv_batch, zgemv_batch
    symptom: [crash, wrong value, unexpected NaN or infinity]
    when: {layout: row, trans: C, n: 0}
    seen: ">=2026.2,<2026.4"
    example: zgemv_batch:trans=C,m=5,n=0,alpha=2,beta=-1,groups=2,batch=1,layout=row

  - reason: In a row-major call with the conjugate transpose, an empty x upsets the later groups.
    routines: cgemv_batch, zgemv_batch
    symptom: [wrong value, unexpected NaN or infinity]
    when: {layout: row, trans: C, m: 0, groups: 2..}
    seen: ">=2026.2,<2026.4"
    example: zgemv_batch:trans=C,m=0,n=5,alpha=1,beta=2,groups=2,batch=2,layout=row

  - reason: It demands lda ≥ n of a column-major A that has only k rows.
    routines: ssyrk_batch_strided
    symptom: valid call refused
    when: {layout: col, trans: [T, C]}
    seen: ">=2026.2,<2026.4"
    example: ssyrk_batch_strided:uplo=U,trans=T,n=4,k=1,alpha=1,lda=1,stridea=4,beta=1,ldc=4,stridec=16,batch=1

  - reason: It demands lda ≥ n of a row-major A that has only k columns.
    routines: ssyrk_batch_strided
    symptom: valid call refused
    when: {layout: row, trans: N}
    seen: ">=2026.2,<2026.4"
    example: ssyrk_batch_strided:uplo=U,trans=N,n=4,k=1,alpha=1,lda=1,stridea=4,beta=1,ldc=4,stridec=16,batch=1,layout=row

  - reason: It finds no leading dimension large enough for a matrix without rows.
    routines: "?omatcopy2"
    symptom: valid call refused
    when: {m: 0}
    seen: ">=2026.2,<2026.4"
    example: domatcopy2:trans=N,m=0,n=2,alpha=1,lda=4,stepa=2,ldb=4,stepb=2

  - reason: It finds no leading dimension large enough for a matrix without columns.
    routines: "?omatcopy2"
    symptom: valid call refused
    when: {n: 0}
    seen: ">=2026.2,<2026.4"
    example: domatcopy2:trans=T,m=2,n=0,alpha=1,lda=4,stepa=2,ldb=4,stepb=2

  - reason: With k = 0 it scales C but does not add the offset.
    routines: gemm_bias_s8u8s32, gemm_bias_u8s8s32
    symptom: wrong value
    when: {k: 0}
    seen: ==2026.2.*
    where: {kernel: [SSE4.2, AVX2, AVX-512]}
    example: gemm_bias_s8u8s32:transa=N,transb=N,offsetc=F,m=1,n=1,k=0,alpha=1,ao=1,bo=1,beta=2

  - reason: It crashes on complex matrices that are aligned only as their real parts must be.
    routines: comatadd, zomatadd, comatadd_batch_strided, zomatadd_batch_strided
    symptom: crash
    when: {transa: N, transb: N, skew: 1}
    seen: ==2026.2.*
    where: {kernel: [AVX2, AVX-512]}
    example: zomatadd:transa=N,transb=N,m=1,n=1,alpha=1,beta=1,ldc=2,skew=1

  # tests/backends/test_expectations.py confirms it, since no single call can.
  - reason: With Intel's OpenMP, each thread that has called it leaves a worker thread behind.
    routines: hgemm, gemm_f16f16f32, gemm_bf16bf16f32
    symptom: leak
    about: threads
    seen: ==2026.2.*
    sometimes: true

  - reason: >-
      level 2 of its CBLAS reports a bad option and then carries on, with whatever letter an earlier
      call left on the stack
    routines: ["?g[be]mv", "?[hs][bepy]mv", "?t[bpr][ms]v", "?[hs][epy]r", "?[hs][epy]r2"]
    symptom: [input changed, stray write]
    when: {interface: cblas, invalid: [uplo, trans, diag]}
    seen: ==2026.2.*
    sometimes: true

  # gemm_bias_s8u8s32:transa=N,transb=N,offsetc=F,m=1,n=8,k=1,alpha=1,ao=1,bo=1,beta=1,threads=2,callers=4,context=openmp
  - reason: With MKL_DYNAMIC=false, in an OpenMP region, only the first thread's part of C is right.
    routines: gemm_bias_s8u8s32, gemm_bias_u8s8s32
    symptom: wrong value
    when: {context: openmp, threads: 2..}
    seen: ==2026.2.*
    sometimes: true

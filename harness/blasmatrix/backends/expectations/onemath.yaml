# Faults of oneMath's own wrappers. Those of the library underneath come from that library's file.
deviations:
  - reason: The backend has the routine, but says that it does not implement these arguments.
    routines: "*"
    symptom: unimplemented
    sometimes: true

  - reason: The netlib backend rounds c and s to float.
    routines: drot
    symptom: lost precision
    where: {onemath_backend: netlib}
    seen: ==0.5.*
    example: drot:n=1,c=1,s=1.0000000000000382,data=random

  - reason: &exits >-
      The netlib backend leaves its arguments to xerbla, which calls exit in a host task. The SYCL
      runtime then waits for that very task.
    routines: "?g[be]mv, ?ger*, ?[hs][bepy]mv, ?t[bpr][ms]v, ?[hs][epy]r, ?[hs][epy]r2, ?gemm,
      ?[hs][ey]mm, ?[hs][ey]rk, ?[hs][ey]r2k, ?tr[ms]m"
    symptom: hang
    when: {invalid: [trans, m, n, k, kl, ku, lda, ldb, ldc, incx, incy]}
    where: &dpcpp {onemath_backend: netlib, sycl: DPC++}
    seen: ==0.5.*
    example: dgemv:trans=N,m=2,n=2,alpha=1,beta=1,invalid=lda

  # The advisory question whether an empty matrix may have a leading dimension of 0.
  - reason: *exits
    routines: dgemm
    symptom: hang
    when: {m: 0, lda: 0}
    where: *dpcpp
    seen: ==0.5.*

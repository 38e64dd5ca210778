# Faults of BLIS itself, seen with 0.9.0 and 2.0. `blasmatrix repro EXAMPLE --backend blis`
# writes a C file that shows each.
deviations:
  - reason: >-
      The CBLAS wrapper comes from the reference BLAS. With no rows it skips conjugating y but still
      conjugates it back, with a stride and an end that were never set.
    routines: cgemv, zgemv, cgbmv, zgbmv
    symptom: [hang, crash, input changed, stray write]
    when: {layout: row, trans: C, m: 0, n: 1..}
    seen: <=2.0
    example: zgemv:trans=C,m=0,n=2,alpha=1,lda=2,incx=1,beta=1,incy=1,layout=row

  - reason: A kernel for small products loads four floats where C's last line ends in two.
    routines: sgemm
    symptom: crash
    when: {focus: c, place: end, m: 2.., n: 2.., k: 1..}
    where: &avx2 {kernel: [haswell, zen*]}
    versions: <1
    example: sgemm:transa=N,transb=N,m=2,n=2,k=1,alpha=1,beta=1,focus=c,place=end

  - reason: &past A kernel for one line of a small product also loads from the line after it.
    routines: sgemm
    symptom: crash
    when: {layout: col, focus: b, place: end, transa: [T, C], transb: N, m: 16.., n: 4..}
    where: *avx2
    versions: <2
    sometimes: true
    example: sgemm:transa=T,transb=N,m=16,n=4,k=2,alpha=1,beta=1,focus=b,place=end
  - reason: *past
    routines: sgemm
    symptom: crash
    when: {layout: row, focus: a, place: end, transa: N, transb: [T, C], m: 4.., n: 16..}
    where: *avx2
    versions: <2
    sometimes: true
    example: sgemm:transa=N,transb=T,m=4,n=16,k=2,alpha=1,beta=1,layout=row,focus=a,place=end

  - reason: A beta of minus zero, which the second group gets, is multiplied in, so NaN in C stays.
    routines: [sgemm_batch, cgemm_batch]
    symptom: unexpected NaN or infinity
    when: {beta: 0, groups: 2..}
    where: {kernel: penryn}
    versions: <2
    example: sgemm_batch:transa=N,transb=N,m=7,n=3,k=1,alpha=1,beta=0,groups=2,batch=1

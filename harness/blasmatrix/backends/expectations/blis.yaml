# Faults of BLIS itself, seen with 0.9.0 and 2.0. `blasmatrix repro EXAMPLE --backend blis`
# writes a C file that shows each.
deviations:
  - reason: >-
      The CBLAS wrapper comes from the reference BLAS. With no rows it skips conjugating y but still
      conjugates it back, with a stride and an end that were never set.
    routines: cgemv, zgemv, cgbmv, zgbmv
    symptom: [hang, crash, input changed, stray write]
    when: {layout: row, trans: C, m: 0, n: 1..}
    versions: <=2.0
    example: zgemv:trans=C,m=0,n=2,alpha=1,lda=2,incx=1,beta=1,incy=1,layout=row

# Faults of the reference BLAS itself. `blasmatrix repro EXAMPLE` writes a C file that shows each.
deviations:
  - reason: >-
      When a weight is rescaled after H has become a full matrix, two of its entries are reset to
      1 and -1 (Reference-LAPACK issue 244).
    routines: [srotmg, drotmg]
    symptom: wrong value
    about: ["h11·x1 + h12·y1", "h21·x1 + h22·y1", "(H'DH)[0,0]", "(H'DH)[0,1]", "(H'DH)[1,1]"]
    when: {data: mixed}
    example: drotmg:d1=2e9,d2=1e9,x1=3,y1=2,data=mixed

  - reason: >-
      With no rows, the CBLAS wrapper skips conjugating y but still conjugates it back, with a
      stride and an end that were never set.
    routines: [cgemv, zgemv, cgbmv, zgbmv]
    symptom: [hang, crash, input changed, stray write]
    when: {layout: row, trans: C, m: 0, n: 1..}
    sometimes: true
    example: zgemv:trans=C,m=0,n=1,alpha=1,beta=1,layout=row

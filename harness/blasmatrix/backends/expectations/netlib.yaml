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

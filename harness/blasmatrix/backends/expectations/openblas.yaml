# Faults of OpenBLAS itself. `blasmatrix repro EXAMPLE` writes a C file that shows each.
deviations:
  - reason: The vector kernel multiplies and adds in single precision, where double is the purpose.
    routines: [dsdot, sdsdot]
    symptom: lost precision
    when: {n: 32.., incx: 1, incy: 1}
    where: {kernel: [Haswell, Zen, SkylakeX, Cooperlake, SapphireRapids]}
    example: dsdot:n=32,data=random

  - reason: With alpha = 0 the vector kernel loads the block that follows x.
    routines: [cscal, zscal, csscal, zdscal]
    versions: ">=0.3.30"
    symptom: crash
    when: {alpha: 0, incx: 1, n: 8.., focus: x, place: end}
    example: zscal:n=8,alpha=0,focus=x,place=end

  - reason: The kernel for the upper triangle loads the element that follows y.
    routines: zhemv
    symptom: crash
    when: {layout: col, uplo: U, incy: 1, focus: y, place: end}
    example: zhemv:uplo=U,n=1,alpha=1,beta=1,focus=y,place=end

  - reason: &buffer Each thread's copy of x goes into one fixed 32 MiB buffer, whatever n is.
    routines: [dtbmv, ctbmv]
    symptom: crash
    when: {n: 2090000.., threads: 2..}
    example: dtbmv:uplo=U,trans=N,diag=N,n=2200000,k=0,threads=2
  - reason: *buffer
    routines: ztbmv
    symptom: crash
    when: {n: 1040000.., threads: 2..}
  - reason: *buffer
    routines: stbmv
    symptom: crash
    when: {n: 4190000.., threads: 2..}

  - reason: Where the inputs need scaling, the imaginary part of the sine comes out wrong.
    routines: [crotg, zrotg]
    symptom: wrong value
    about: s
    when: {data: mixed}
    example: zrotg:a=1e-200,b=3e-200+4e-200j,data=mixed

  - reason: The strides between members are counted in real numbers, not in complex ones.
    routines: [cgemm_batch_strided, zgemm_batch_strided]
    symptom: [wrong value, lost precision, unexpected NaN or infinity, NaN or infinity lost, stray write]
    when: {batch: 2..}
    example: zgemm_batch_strided:transa=N,transb=N,m=1,n=1,k=1,alpha=1,beta=0,stridea=2,strideb=2,stridec=2,batch=2

  - reason: &workspace >-
      The workspace has max(m, n) times ldb elements, so a thin matrix asks for tens of gigabytes,
      and the library exits when it does not get them.
    routines: "?imatcopy"
    symptom: exit
    when: {ldb: 8192..}
    sometimes: true
    example: zimatcopy:trans=T,m=2,n=1000000,alpha=1

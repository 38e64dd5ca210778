# Faults of OpenBLAS itself. `blasmatrix repro EXAMPLE` writes a C file that shows each.
deviations:
  - reason: The vector kernel multiplies and adds in single precision, where double is the purpose.
    routines: [dsdot, sdsdot]
    symptom: lost precision
    when: {n: 32.., incx: 1, incy: 1}
    where: {kernel: [Nehalem, Sandybridge, Haswell, Zen, SkylakeX, Cooperlake, SapphireRapids]}
    example: dsdot:n=32,data=random

  - reason: With alpha = 0 the vector kernel loads the block that follows x.
    routines: [cscal, zscal, csscal, zdscal]
    versions: ">=0.3.30"
    symptom: crash
    when: {alpha: 0, incx: 1, n: 8.., focus: x, place: end}
    where: {kernel: [Sandybridge, Haswell, Zen, SkylakeX, Cooperlake, SapphireRapids]}
    example: zscal:n=8,alpha=0,focus=x,place=end

  - reason: The kernel for the upper triangle loads the element that follows y.
    routines: zhemv
    symptom: crash
    when: {layout: col, uplo: U, incy: 1, focus: y, place: end}
    example: zhemv:uplo=U,n=1,alpha=1,beta=1,focus=y,place=end

  - reason: &lower The SSE kernel for the lower triangle loads the element that follows y.
    routines: dsymv
    symptom: crash
    when: {layout: col, uplo: L, n: 4.., incy: 1, focus: y, place: end}
    where: &prescott {kernel: [Katmai, Prescott, Core2, Barcelona]}
    example: dsymv:uplo=L,n=4,alpha=1,beta=1,focus=y,place=end
  - reason: *lower
    routines: dsymv
    symptom: crash
    when: {layout: row, uplo: U, n: 4.., incy: 1, focus: y, place: end}
    where: *prescott

  - reason: The SSE kernels load whole vectors past the last column of A.
    routines: ssymv
    symptom: crash
    when: {focus: a, place: end}
    where: *prescott
    example: ssymv:uplo=U,n=1,alpha=1,beta=1,focus=a,place=end

  - reason: The SSE kernels load whole vectors past the end of y.
    routines: ssymv
    symptom: crash
    when: {n: 2.., incy: 1, focus: y, place: end}
    where: *prescott
    example: ssymv:uplo=U,n=2,alpha=1,beta=1,focus=y,place=end

  - reason: &stale >-
      When n is 2 or 3 more than a multiple of 4, the SSE kernel for the lower triangle uses what
      an earlier call left in its buffer, so that call's NaN comes back.
    routines: ssymv
    symptom: unexpected NaN or infinity
    when: {layout: col, uplo: L, n: 2..}
    where: *prescott
    sometimes: true
  - reason: *stale
    routines: ssymv
    symptom: unexpected NaN or infinity
    when: {layout: row, uplo: U, n: 2..}
    where: *prescott
    sometimes: true

  - reason: >-
      When y is aligned to 4 bytes and not to 8, the SSE caxpy kernel adds zero to the float in
      front of it. The routines that are built on that kernel do the same.
    routines: [caxpy, caxpyc, cgbmv, "cger?", "ch[bp]mv", "ch[ep]r", "ch[ep]r2", "ct[bpr][ms]v"]
    symptom: stray write
    when: {skew: 1}
    where: {kernel: [Katmai, Prescott, Core2, Barcelona, Nehalem]}
    example: caxpy:n=1,alpha=1,skew=1

  - reason: Of each 16 elements, the AVX-512 kernel adds the third four thrice and drops eight.
    routines: ssum
    symptom: [wrong value, lost precision, unexpected NaN or infinity, NaN or infinity lost]
    when: {n: 16.., incx: 1}
    where: &avx512 {kernel: [SkylakeX, Cooperlake, SapphireRapids]}
    example: ssum:n=16

  - reason: &far The AVX-512 kernels for small matrices and a transposed B index C in 32 bits.
    routines: sgemm
    symptom: crash
    when: {layout: col, transb: [T, C], focus: c, place: far}
    where: *avx512
    example: sgemm:transa=N,transb=T,m=3,n=3,k=2,alpha=1,beta=1,focus=c,place=far
  - reason: *far
    routines: sgemm
    symptom: crash
    when: {layout: row, transa: [T, C], focus: c, place: far}
    where: *avx512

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

  - reason: &copy A strided x is copied into one fixed 32 MiB buffer, whatever its length.
    routines: [zgeru, zgerc]
    symptom: crash
    when: {layout: col, m: 2097152.., incx: [..-1, 2..]}
    sometimes: true
    example: zgeru:m=3000000,n=1,alpha=2,incx=2
  - reason: *copy
    routines: [zgeru, zgerc]
    symptom: crash
    when: {layout: row, n: 2097152.., incy: [..-1, 2..]}
    sometimes: true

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

  - reason: &vectors Strided vectors are copied into one fixed 32 MiB buffer, whatever their length.
    routines: ["?gbmv", "?sbmv", "?hbmv", "?tbmv", "?tbsv", "?ger", "?ger?"]
    symptom: crash
    when: {data: hollow, n: 1000000..}
    sometimes: true
    example: dtbsv:uplo=U,trans=N,diag=U,n=5000000,k=16,incx=2,data=hollow
  - reason: *vectors
    routines: ["?gbmv", "?ger", "?ger?"]
    symptom: crash
    when: {data: hollow, m: 1000000..}
    sometimes: true
    example: dger:m=5000000,n=2,alpha=2,incx=2,data=hollow

  - reason: &sums Each thread sums into a vector of its own, and all lie in one fixed 32 MiB buffer.
    routines: [zgbmv, zhbmv, zhemv, zhpmv, ztbmv, ztpmv, ztrmv]
    symptom: crash
    when: {data: hollow, n: 32000.., threads: 64..}
    sometimes: true
    example: zhemv:uplo=L,n=46000,alpha=2,beta=1,data=hollow,threads=128
  - reason: *sums
    routines: ["[cd]gbmv", "[cd]t[bpr]mv", "ds[bpy]mv", "ch[bep]mv"]
    symptom: crash
    when: {data: hollow, n: 64000.., threads: 64..}
    sometimes: true
    example: dgbmv:trans=N,m=163850,n=163850,kl=100,ku=100,alpha=2,beta=1,data=hollow,threads=128
  - reason: *sums
    routines: [sgbmv, ssbmv, stbmv]
    symptom: crash
    when: {data: hollow, n: 128000.., threads: 64..}
    sometimes: true

  - reason: Each thread packs all of its columns into one fixed 32 MiB buffer, whatever n is.
    routines: ["?syrk", "?herk"]
    symptom: crash
    when: {data: hollow, n: 12000.., threads: 2..}
    sometimes: true
    example: dsyrk:uplo=U,trans=N,n=65000,k=400,alpha=1,beta=1,data=hollow,threads=2,cutoff=2000

  - reason: >-
      Past 128 callers, each call maps a new buffer and notes it in a list of 512, which overruns
      the heap. Callers that reach the limit together may also be given no buffer at all.
    routines: "*"
    symptom: [crash, exit, hang, valid call refused]
    when: {callers: 129..}
    sometimes: true
    example: dtrsm:side=L,uplo=U,transa=N,diag=N,m=9,n=9,alpha=1,callers=500,context=held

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
    where: {architecture: x86_64}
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
    where: &overruns {architecture: [x86_64, i686, aarch64]}
    sometimes: true
    example: dtbmv:uplo=U,trans=N,diag=N,n=2200000,k=0,threads=2
  - reason: *buffer
    routines: ztbmv
    symptom: crash
    when: {n: 1040000.., threads: 2..}
    where: *overruns
    sometimes: true
  - reason: *buffer
    routines: stbmv
    symptom: crash
    when: {n: 4190000.., threads: 2..}
    where: *overruns
    sometimes: true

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

  # Other architectures. Each example fails alike under QEMU 10.0 and 11.1, unless its entry cites
  # the source. None has been run on real hardware. A heading has the options with which `repro`
  # shows the examples below it.

  # --arch aarch64 --cpu neoverse-v1
  - reason: >-
      Of the threads' results the last of equal ones is taken, and complex ones are compared by
      the wrong element of x.
    routines: "i?amax"
    symptom: wrong value
    when: {n: 10001.., threads: 2..}
    where: &threaded {kernel: ["neoverse*", armv8sve, armv9sme, a64fx, "thunderx[23]*"]}
    example: idamax:n=10001,threads=2

  - reason: Each thread gathers x with a copy that is threaded itself, and they wait for each other.
    routines: "?tbmv"
    symptom: hang
    when: {n: 10001.., incx: [..-1, 2..], threads: 2..}
    where: *threaded
    example: dtbmv:uplo=L,trans=N,diag=N,n=10001,k=0,incx=2,threads=2

  - reason: It waits for more threads than the library has started.
    routines: [sbstobf16, sbdtobf16]
    symptom: hang
    when: {n: 100001..}
    where: {architecture: aarch64}
    sometimes: true
    example: sbstobf16:n=118548

  - reason: With threads, a long sum never returns.
    routines: sbdot
    symptom: hang
    when: {n: 40962.., threads: 2..}
    where: {architecture: aarch64}
    sometimes: true
    example: sbdot:n=131085,threads=2

  - reason: &packing Packing the last row of an odd number loads eight bytes for one float.
    routines: [sgemm, sgemmt, ssyrk, ssyr2k]
    symptom: crash
    when: {k: 8.., focus: [a, b], place: end}
    where: {kernel: ["neoversev?", neoversen2, armv8sve, armv9sme, a64fx, cortexa53]}
    sometimes: true
    example: ssyr2k:uplo=U,trans=N,n=1,k=8,alpha=1,beta=1,focus=a,place=end

  # See kernel/arm64/sbgemv_n_neon.c. QEMU 11.1 stops there with an illegal instruction.
  - reason: &bfloat A product with one column goes to a kernel that rounds alpha x to 16 bits.
    routines: gemm_bf16bf16f32
    symptom: lost precision
    when: {n: 1}
    where: &bfdot {kernel: ["neoversev?", neoversen2]}
    example: gemm_bf16bf16f32:transa=N,transb=N,m=1,n=1,k=2,alpha=2.5,beta=1,data=random
  - reason: *bfloat
    routines: gemm_bf16bf16f32
    symptom: lost precision
    when: {m: 1}
    where: *bfdot
  # The same source shows this one.
  - reason: The kernel rounds alpha x to 16 bits.
    routines: sbgemv
    symptom: lost precision
    when: {incx: 1, incy: 1}
    where: *bfdot
    example: sbgemv:trans=N,m=1,n=2,alpha=1.000020146369934,beta=1,data=random

  - reason: &blocked Past the first block of the triangle, the solution is wrong.
    routines: dtrsm
    symptom: &wrong [wrong value, lost precision, unexpected NaN or infinity, NaN or infinity lost]
    when: {layout: col, side: R, n: 321..}
    where: {kernel: neoversev1}
    example: dtrsm:side=R,uplo=L,transa=C,diag=N,m=8,n=321,alpha=1
  - reason: *blocked
    routines: dtrsm
    symptom: *wrong
    when: {layout: row, side: L, m: 321..}
    where: {kernel: neoversev1}
    sometimes: true

  # --arch aarch64 --cpu cortex-a53
  - reason: *packing
    routines: [strmm, strsm]
    symptom: crash
    when: {focus: b, place: end}
    where: {kernel: cortexa53}
    example: strmm:side=R,uplo=U,transa=N,diag=N,m=1,n=8,alpha=1,focus=b,place=end

  # --arch aarch64 --cpu max,sve-default-vector-length=16,sme-default-vector-length=64
  - reason: &empty >-
      A row-major call with tight leading dimensions goes to a direct SME kernel, which is an empty
      function in this build.
    routines: [ssymm, strmm]
    symptom: *wrong
    when: {layout: row, side: L}
    where: &sme {kernel: armv9sme}
    example: ssymm:side=L,uplo=U,m=1,n=1,alpha=1,beta=1,layout=row
  - reason: *empty
    routines: [ssyrk, ssyr2k]
    symptom: *wrong
    when: {layout: row, trans: [N, T]}
    where: *sme
  - reason: *empty
    routines: sgemm
    symptom: *wrong
    when: {layout: row, transa: N, transb: N, m: 3..}
    where: *sme

  - reason: The SME kernels for complex products are wrong for most scalars.
    routines: [cgemm, zgemm]
    symptom: *wrong
    where: *sme
    example: cgemm:transa=N,transb=N,m=1,n=1,k=0,alpha=1,beta=-2+1j

  - reason: *blocked
    routines: dtrsm
    symptom: *wrong
    when: {layout: col, side: R, n: 129..}
    where: *sme
    example: dtrsm:side=R,uplo=U,transa=N,diag=N,m=4,n=129,alpha=1
  - reason: *blocked
    routines: dtrsm
    symptom: *wrong
    when: {layout: row, side: L, m: 129..}
    where: *sme
    sometimes: true
  - reason: *blocked
    routines: strsm
    symptom: *wrong
    when: {layout: col, side: R, n: 353..}
    where: *sme
    example: strsm:side=R,uplo=U,transa=N,diag=N,m=8,n=353,alpha=1,salt=18752
  - reason: *blocked
    routines: strsm
    symptom: *wrong
    when: {layout: row, side: L, m: 353..}
    where: *sme
    sometimes: true

  - reason: The SME kernels pack their operands into static buffers, which all callers share.
    routines: [sgemm, dgemm]
    symptom: *wrong
    when: {callers: 2..}
    where: *sme
    sometimes: true
    example: dgemm:transa=T,transb=N,m=67,n=52,k=44,alpha=2,beta=0.5,callers=4

  # --arch aarch64 --cpu max
  - reason: The SME kernels for products are chosen at any vector length, but work only at 512 bits.
    routines: ["[sd]gemm", "[sd]gemmt", "[sd]syrk", "[sd]syr2k"]
    symptom: *wrong
    where: {kernel: armv9sme, sme_bits: [128, 256]}
    example: dgemm:transa=N,transb=N,m=1,n=1,k=1,alpha=1,beta=1

  # --arch ppc64le --cpu power9
  - reason: The vector kernel multiplies and adds in single precision, where double is the purpose.
    routines: [dsdot, sdsdot]
    symptom: lost precision
    when: {n: 32.., incx: 1, incy: 1}
    where: {kernel: [POWER8, POWER9, POWER10]}
    example: dsdot:n=32,data=random

  # --arch riscv64 --cpu rv64,v=true,vlen=256
  - reason: Of equal elements, the one in the first vector lane is taken, not the first in x.
    routines: ["i?amax", "i?amin", "i[sd]max", "i[sd]min"]
    symptom: wrong value
    when: {n: 9..}
    where: {kernel: "riscv64_zvl*"}
    example: idamax:n=48

  - reason: &start The search for an extreme starts from the largest float, even in double precision.
    routines: [damin, dzamin, dmax, dmin, idamin, izamin, idmax, idmin]
    symptom: wrong value
    when: {data: [huge, lone, among, uniform]}
    where: {kernel: "riscv64_zvl*"}
    sometimes: true
    example: idamin:n=2,salt=26421,data=huge
  - reason: *start
    routines: [ismin, ismax, isamin, icamin]
    symptom: wrong value
    when: {data: uniform}
    where: {kernel: "riscv64_zvl*"}
    sometimes: true

  - reason: The loop over a strided x triples its step, where it should advance its index.
    routines: [ssum, dsum]
    symptom: [wrong value, lost precision, unexpected NaN or infinity, NaN or infinity lost, crash]
    when: {n: 128.., incx: 2..}
    where: {kernel: riscv64_zvl256b}
    example: dsum:n=128,incx=2

  # --arch s390x
  - reason: >-
      The z14 kernels end in an illegal instruction at their last vector maximum or minimum.
      That may be QEMU's fault, so this entry does not apply on real hardware.
    routines: ["[sd]amax", "[sd]amin"]
    symptom: crash
    about: SIGILL
    when: {n: 32.., incx: 1}
    where: {kernel: Z14, emulator: "QEMU *"}
    example: damax:n=32

  # --arch i686
  - reason: The SSE kernels load past the end of x.
    routines: [cgemv, zgemv]
    symptom: crash
    when: {incx: 1, focus: x, place: end}
    where: {architecture: i686}
    example: cgemv:trans=N,m=1,n=2,alpha=1,beta=1,focus=x,place=end

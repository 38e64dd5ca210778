# Seen with oneMKL 2026.2 on the CPU device. tests/devices/onemkl_deviations.cpp confirms each entry.
deviations:
  - reason: with no events to wait for, dot runs at once, ahead of what its in-order queue holds
    routines: sdot, ddot, ?dotu, ?dotc
    symptom: out of order
    seen: ==2026.2.*
    where: &cpu {device_type: cpu}
    example: sdot:n=40,interface=usm

  - reason: rotmg never returns when d1·x1² + d2·y1² is within rounding of zero
    routines: "?rotmg"
    symptom: hang
    when: {data: wide}
    seen: ==2026.2.*
    where: *cpu
    example: drotmg:d1=1,d2=-24.999999999999996,x1=5,y1=1,interface=usm,data=wide

  - reason: rotmg rescales its weights by a constant that is not quite a power of two
    routines: "?rotmg"
    symptom: wrong value
    when: {data: mixed}
    seen: ==2026.2.*
    where: *cpu
    example: srotmg:d1=2.786146868771766e-09,d2=365340.34375,x1=-1.25,y1=-1.75,interface=usm,data=mixed

  - reason: complex rotg squares its inputs unscaled, so it overflows and underflows needlessly
    routines: crotg, zrotg
    symptom: [wrong value, unexpected NaN or infinity]
    when: {data: mixed}
    seen: ==2026.2.*
    where: *cpu
    example: crotg:a=1e-30,b=1e-30j,interface=usm,data=mixed

  - reason: a grouped batch throws on a negative n, where level 1 does nothing
    routines: "?axpy_batch, ?copy_batch"
    symptom: valid call refused
    when: {n: -1}
    seen: ==2026.2.*
    example: daxpy_batch:n=-1,alpha=1,groups=1,batch=1,interface=usm

  - &gives_up
    reason: a row-major batch with the conjugate transpose gives up at an empty vector, and may crash later
    routines: cgemv_batch*, zgemv_batch*
    symptom: [wrong value, unexpected NaN or infinity, stray write, crash, hang]
    when: {layout: row, trans: C, n: 0}
    seen: ==2026.2.*
    where: *cpu
    sometimes: true
    example: cgemv_batch:trans=C,m=1,n=0,alpha=1,beta=0,groups=2,batch=1,interface=usm,layout=row

  - <<: *gives_up
    when: {layout: row, trans: C, m: 0}
    example: cgemv_batch:trans=C,m=0,n=1,alpha=1,beta=0,groups=2,batch=1,interface=usm,layout=row

  - reason: it demands lda ≥ n of a column-major A that has only k rows
    routines: ssyrk_batch_strided
    symptom: valid call refused
    when: {layout: col, trans: [T, C]}
    seen: ==2026.2.*
    where: *cpu
    example: ssyrk_batch_strided:uplo=U,trans=T,n=4,k=1,alpha=1,stridea=4,beta=1,stridec=16,batch=1,interface=usm

  - reason: it demands lda ≥ n of a row-major A that has only k columns
    routines: ssyrk_batch_strided
    symptom: valid call refused
    when: {layout: row, trans: N}
    seen: ==2026.2.*
    where: *cpu
    example: ssyrk_batch_strided:uplo=U,trans=N,n=4,k=1,alpha=1,stridea=4,beta=1,stridec=16,batch=1,interface=usm,layout=row

  - reason: it converts all of C's storage back, with the padding and the gaps between members
    routines: hgemm_batch_strided, gemm_s8s8s32_batch_strided
    symptom: stray write
    about: c
    seen: ==2026.2.*
    where: *cpu
    example: hgemm_batch_strided:transa=N,transb=N,m=1,n=1,k=1,alpha=1,stridea=1,strideb=1,beta=0,stridec=4,batch=2,interface=usm

  - &empty
    reason: a mixed gemm converts empty operands into no memory, and throws that it cannot allocate
    routines: gemm_f16*, gemm_s8*, gemm_bias_*, gemm_bf16bf16f32_batch*, hgemm_batch*
    symptom: crash
    when: {k: 0}
    seen: ==2026.2.*
    where: *cpu
    example: gemm_s8s8s32:transa=N,transb=N,m=1,n=1,k=0,alpha=1,beta=1,interface=usm

  - <<: *empty
    when: {n: 0}
    example: gemm_s8s8s32:transa=N,transb=N,m=1,n=0,k=1,alpha=1,beta=1,interface=usm

  - <<: *empty
    when: {m: 0}
    example: gemm_s8s8s32:transa=N,transb=N,m=0,n=1,k=1,alpha=1,beta=1,interface=usm,layout=row

  # A row-major call swaps A and B, so these two share the host's gemm_s8u8s32.
  - &without_k
    reason: with k = 0 it reports a lack of memory, and neither scales C nor adds the offset
    routines: gemm_bias_s8u8s32
    symptom: wrong value
    when: {k: 0, layout: col}
    seen: ==2026.2.*
    where: *cpu
    example: gemm_bias_s8u8s32:transa=N,transb=N,offsetc=F,m=1,n=1,k=0,alpha=1,ao=1,bo=1,beta=2,interface=usm

  - <<: *without_k
    routines: gemm_bias_u8s8s32
    when: {k: 0, layout: row}
    example: gemm_bias_u8s8s32:transa=N,transb=N,offsetc=F,m=1,n=1,k=0,alpha=1,ao=1,bo=1,beta=2,interface=usm,layout=row

  - &conjugate
    reason: conjtrans is handed to a host routine that refuses it, so C is left as it was and nothing is thrown
    routines: gemm_bias_s8u8s32
    symptom: valid call refused
    when: {transa: C, layout: col}
    seen: ==2026.2.*
    where: *cpu
    example: gemm_bias_s8u8s32:transa=C,transb=N,offsetc=F,m=1,n=1,k=1,alpha=1,ao=1,bo=1,beta=1,interface=usm

  - <<: *conjugate
    when: {transb: C, layout: col}
    example: gemm_bias_s8u8s32:transa=N,transb=C,offsetc=F,m=1,n=1,k=1,alpha=1,ao=1,bo=1,beta=1,interface=usm

  - <<: *conjugate
    routines: gemm_bias_u8s8s32
    when: {transa: C, layout: row}
    example: gemm_bias_u8s8s32:transa=C,transb=N,offsetc=F,m=1,n=1,k=1,alpha=1,ao=1,bo=1,beta=1,interface=usm,layout=row

  - <<: *conjugate
    routines: gemm_bias_u8s8s32
    when: {transb: C, layout: row}
    example: gemm_bias_u8s8s32:transa=N,transb=C,offsetc=F,m=1,n=1,k=1,alpha=1,ao=1,bo=1,beta=1,interface=usm,layout=row

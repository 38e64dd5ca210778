# Seen with CLBlast 1.5.3 and 1.7.0. tests/devices/test_clblast_deviations.py confirms each entry.
deviations:
  - reason: no option is validated, and an unknown value is taken for one of the valid ones
    routines: "*"
    symptom: invalid call accepted
    when: {invalid: [trans, transa, transb, uplo, diag, side]}
    example: sgemv:trans=N,m=2,n=3,alpha=1,lda=2,beta=1,interface=c,invalid=trans

  - reason: alpha = 0 is multiplied in, so NaN in operands that must not be read reaches the result
    routines: "?axpy, ?gemv, ?gemm, ?syrk, ?trmm, ?trsm"
    symptom: unexpected NaN or infinity
    when: {alpha: 0}
    example: saxpy:n=1,alpha=0,interface=c

  - reason: level 2 multiplies the old y by beta = 0, so NaN in it reaches the result
    routines: "?gemv, ?gbmv, ?symv, ?sbmv, ?spmv, ?hemv, ?hbmv, ?hpmv"
    symptom: unexpected NaN or infinity
    when: {beta: 0}
    example: sgemv:trans=N,m=1,n=1,alpha=1,lda=1,beta=0,interface=c

  - reason: a band that is only a diagonal must have the leading dimension of a full matrix
    routines: "?sbmv, ?hbmv, ?tbmv"
    symptom: valid call refused
    when: {k: 0}
    example: ssbmv:uplo=U,n=2,k=0,alpha=1,lda=1,beta=1,interface=c

  - reason: a general band that is only a diagonal must have the leading dimension of a full matrix
    routines: "?gbmv"
    symptom: valid call refused
    when: {kl: 0, ku: 0}
    example: sgbmv:trans=N,m=2,n=2,kl=0,ku=0,alpha=1,lda=1,beta=1,interface=c

  - reason: nrm2 squares its inputs unscaled, so it overflows and underflows needlessly
    routines: "*nrm2"
    symptom: [wrong value, lost precision, unexpected NaN or infinity]
    when: {data: [huge, tiny, mixed]}
    example: snrm2:n=1,salt=12267,scale=105,interface=c,data=mixed

  - reason: the index counts from the buffer's start, with the increment, and ignores imaginary parts
    routines: i?amax, i?amin
    symptom: wrong value
    versions: <1.6
    example: isamax:n=3,incx=2,at=1,interface=c,data=peak

  - reason: each call loses 32 bytes, since the wrapper of the caller's queue is never deleted
    routines: "*"
    symptom: leak
    about: [bytes from malloc, bytes of memory]
    versions: ">=1.7"
    sometimes: true # Few routines are tried for leaks, and it takes the standard tier's count of calls.
    example: saxpy:n=4,alpha=2,interface=c

  # It shows where calls run at the same time, since those share one buffer.
  - reason: &prefix a solve writes back all that precedes its operand in the buffer, which undoes other queues' work
    routines: "?trsv, ?trsm"
    symptom: [wrong value, unexpected NaN or infinity]
    when: {callers: 2..}
    sometimes: true
    example: strsv:uplo=U,trans=N,diag=U,n=12,lda=12,interface=c,callers=4

  - reason: *prefix
    routines: "?trsv, ?trsm"
    symptom: [wrong value, unexpected NaN or infinity, out of order]
    where: {queue: out_of_order}
    sometimes: true
    example: strsv:uplo=U,trans=N,diag=U,n=12,lda=12,interface=c

# Faults of cuBLASLt itself, seen with 13.1.0 on an H100. Numbers in brackets are those of NVIDIA's
# release notes. `blasmatrix repro EXAMPLE --backend cublaslt` writes a C file that shows each.
deviations:
  - reason: &uneven If each part of a split sum is a whole number of stages, the rest is lost (6580689).
    routines: ["matmul_f16_*", "matmul_bf16_*"]
    seen: &seen ==13.1.*
    symptom: wrong value
    when: {algorithm: 66, part % 64: 0, rest: 1..}
    sometimes: true
    example: matmul_f16_f16_f16:transa=N,transb=T,m=128,n=128,k=129,alpha=1,beta=0,algorithm=66,tile=13,stages=35,splits=2,reduction=2,option=3,cluster=8,interface=host
  - reason: *uneven
    routines: &fp8 "matmul_e?m?_*"
    seen: *seen
    symptom: wrong value
    when: {algorithm: 66, part % 128: 0, rest: 1..}
    sometimes: true
    example: matmul_e4m3_e4m3_bf16:transa=T,transb=N,m=64,n=8,k=16,alpha=1,beta=1,epilogue=relu_aux,scaling=tensor,source=column,accumulation=fast,workspace=dirty,algorithm=66,tile=312,stages=36,splits=32,reduction=2,option=1,cluster=3,interface=device

  - reason: With an alpha of 0 and a beta of 1 the kernel returns at once, so C never gets to D.
    routines: "matmul_*"
    seen: *seen
    symptom: [wrong value, &nan unexpected NaN or infinity]
    when: {algorithm: 13, alpha: 0, beta: 1, source: [apart, column, row]}
    sometimes: true
    example: matmul_bf16_bf16_bf16:transa=N,transb=N,m=2392,n=1,k=16,alpha=0,beta=1,ldb=17,workspace=exact,algorithm=13,splits=1,option=7,a_offset=12,c_offset=4,interface=host

  - reason: The gradient of the bias takes in the padding that follows each line of B.
    routines: [matmul_f16_f16_f16, matmul_bf16_bf16_bf16]
    seen: *seen
    symptom: *nan
    about: dbias
    when: {algorithm: 21, epilogue: &gradients [drelu_bgrad, dgelu_bgrad], n % 8: 1..7}
    sometimes: true
    example: matmul_f16_f16_f16:transa=N,transb=T,m=208,n=1182,k=256,alpha=1,beta=-1,ldb=1184,epilogue=drelu_bgrad,workspace=dirty,algorithm=21,tile=15,stages=25,splits=1,interface=host

  - reason: &excess Part of C is read with the leading dimension of D, so a broadcast C is wrong too (5845724).
    routines: matmul_s8_s8_s32
    seen: *seen
    symptom: wrong value
    when: {algorithm: 20, ld_excess: &nonzero [..-1, 1..], beta: *nonzero}
    example: matmul_s8_s8_s32:transa=T,transb=N,m=64,n=64,k=16,alpha=1,beta=1,ldd=76,algorithm=20,tile=11,splits=1,interface=host
  - reason: *excess
    routines: matmul_s8_s8_s32
    seen: *seen
    symptom: crash
    when: {algorithm: 20, ld_excess: ..-1, beta: *nonzero, place: end, focus: c}
    sometimes: true
    example: matmul_s8_s8_s32:transa=T,transb=N,m=64,n=64,k=16,alpha=1,beta=1,ldd=76,algorithm=20,tile=11,splits=1,interface=host,focus=c,place=end

  - reason: In row order, a vector of alphas scales the columns of D, and not its rows.
    routines: matmul_s8_s8_s8
    seen: *seen
    symptom: wrong value
    when: {layout: row, vectors: alpha}
    example: matmul_s8_s8_s8:transa=N,transb=T,m=32,n=64,k=16,alpha=1,beta=0,vectors=alpha,interface=host,layout=row

  - reason: With a scale of 0 for C and a beta that is not 0, the kernel never ends (CUB-9627).
    routines: *fp8
    seen: *seen
    symptom: hang
    when: {algorithm: [-1, 66], scale_c: 0, beta: [..-1, -0.5, 0.5, 1..]}
    sometimes: true
    example: matmul_e4m3_e4m3_bf16:transa=T,transb=N,m=128,n=128,k=128,alpha=1,beta=1,scaling=tensor_c,scale_c=0,interface=host

  - reason: A tile of 384 by 40 passes the library's check with vectors of scales, and never ends.
    routines: matmul_e4m3_e4m3_f32
    seen: *seen
    symptom: hang
    when: {algorithm: 66, tile: 541, scaling: outer}
    sometimes: true
    example: matmul_e4m3_e4m3_f32:transa=T,transb=N,m=384,n=272,k=96,alpha=1,beta=2,ldb=112,epilogue=relu,scaling=outer,workspace=dirty,algorithm=66,tile=541,stages=36,splits=1,option=7,cluster=2,a_offset=16,d_offset=4,interface=host

  - reason: The algorithm takes biases that lie an odd number of elements apart, and faults on them.
    routines: [matmul_f16_f16_f16, matmul_bf16_bf16_bf16]
    seen: *seen
    symptom: crash
    when: {algorithm: 41, batch: 2.., stridebias % 2: 1}
    sometimes: true
    example: matmul_bf16_bf16_bf16:transa=T,transb=N,m=12,n=8,k=2,alpha=2,beta=1,ldb=4,ldc=24,epilogue=bias,batch=5,stridea=24,strideb=32,stridec=192,strided=96,stridebias=15,algorithm=41,tile=19,stages=35,splits=1,swizzle=1,cluster=2,c_offset=12,d_offset=12,interface=device

  # Algorithms that the heuristic offers, and that cublasLtMatmul then refuses.
  - reason: &scale A single scale that is not aligned to 16 bytes is refused (5728938).
    routines: *fp8
    seen: *seen
    symptom: &refused valid call refused
    when: {sa_offset % 4: 1..3}
    example: matmul_e4m3_e4m3_bf16:transa=T,transb=N,m=16,n=16,k=16,alpha=1,beta=0,scaling=tensor,sa_offset=1,interface=host
  - reason: *scale
    routines: *fp8
    seen: *seen
    symptom: *refused
    when: {sb_offset % 4: 1..3}
    example: matmul_e4m3_e4m3_bf16:transa=T,transb=N,m=16,n=16,k=16,alpha=1,beta=0,scaling=tensor,sb_offset=1,interface=host

  - reason: &factors Algorithms are offered for factors that are not aligned to 4 bytes, and then refused.
    routines: matmul_s8_s8_s32
    seen: *seen
    symptom: *refused
    when: {a_offset % 4: 1..3}
    sometimes: true
    example: matmul_s8_s8_s32:transa=N,transb=T,m=256,n=1216,k=64,alpha=2,beta=0,algorithm=20,tile=11,splits=1,a_offset=1,interface=host,layout=row
  - reason: *factors
    routines: matmul_s8_s8_s32
    seen: *seen
    symptom: *refused
    when: {b_offset % 4: 1..3}
    sometimes: true
    example: matmul_s8_s8_s32:transa=N,transb=T,m=256,n=1216,k=64,alpha=2,beta=0,algorithm=20,tile=11,splits=1,b_offset=3,interface=host,layout=row

  - reason: The algorithm is offered for a broadcast C, and then refused.
    routines: [matmul_f32_f32_f32, matmul_tf32_tf32_f32]
    seen: *seen
    symptom: *refused
    when: {algorithm: 10, source: [column, row]}
    example: matmul_f32_f32_f32:transa=N,transb=T,m=49,n=4,k=8,alpha=1,beta=1,lda=64,ldb=4,ldd=64,source=column,algorithm=10,tile=10,splits=1,reduction=1,interface=host

  - reason: The algorithm is offered for a gradient of the bias without a workspace, and then refused.
    routines: ["matmul_f32_*", "matmul_tf32_*", "matmul_f16_*", "matmul_bf16_*"]
    seen: *seen
    symptom: *refused
    when: {algorithm: 12, epilogue: *gradients, workspace: absent}
    sometimes: true
    example: matmul_tf32_tf32_f32:transa=N,transb=T,m=29,n=32,k=1,alpha=1,beta=0,lda=32,ldc=36,ldd=32,epilogue=drelu_bgrad,workspace=absent,algorithm=12,splits=-1,reduction=2,option=1,interface=host

  # Far operands.
  - reason: &cut A leading dimension of 2^31 bytes or more is cut short (CUB-9572).
    routines: ["matmul_f16_*", "matmul_bf16_*"]
    seen: *seen
    symptom: &astray [crash, wrong value, *nan, stray write]
    launches: nvjet_*
    when: {place: far, lines: ..4}
    sometimes: true
    example: matmul_f16_f16_f32:transa=N,transb=T,m=48,n=80,k=2,alpha=1,beta=0,interface=host,focus=a,place=far
  - reason: *cut
    routines: "matmul_*"
    seen: *seen
    symptom: *astray
    launches: nvjet_*
    when: {place: far, focus: [c, d], lines: ..8}
    sometimes: true
    example: matmul_f16_f16_f32:transa=T,transb=N,m=64,n=2,k=64,alpha=1,beta=1,interface=host,focus=d,place=far

  - reason: With so large a leading dimension, the kernel reads or writes in the wrong places.
    routines: "matmul_*"
    seen: *seen
    symptom: *astray
    launches: ["*gemv2[NT]_kernel*", "*gemvx*", "*gemmSN_*64addr*", "*IgemmTraits*"]
    when: {place: far}
    sometimes: true
    example: matmul_f16_f16_f16:transa=N,transb=N,m=64,n=2,k=2,alpha=1,beta=1,ldb=16,algorithm=11,splits=1,interface=host,focus=d,place=far

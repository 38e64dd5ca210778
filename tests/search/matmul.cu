// A matmul with cuBLASLt's interface, written from NVIDIA's manual and built against its header.
// $PLANTED names its one fault, if any. nvcc builds it for a GPU, and g++ for the simulated one.
//
// Algorithm 1 takes any call. Algorithm 2 wants aligned matrices, may split its sums, and then
// keeps a counter in the workspace. The heuristic offers it only after algorithm 1.
#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FAULTS(X)                                                                                  \
    X(sound) X(ignored_scale) X(bias_axis) X(stale_amax) X(wrong_mask) X(zeroed_workspace)         \
    X(uneven_split) X(refused_offer) X(workspace_overrun) X(broadcast_ignored) X(narrow_ld)        \
    X(quick_gelu) X(block_index) X(zero_scale) X(short_gradient)
#define MEMBER(NAME) NAME,
#define TEXT(NAME) #NAME,
enum Fault { FAULTS(MEMBER) FAULT_COUNT };

#ifdef __CUDACC__
#define LAUNCH(KERNEL, COUNT) KERNEL<<<((COUNT) + 63) / 64, 64, 0, stream>>>(p)
#define RAISE(ADDRESS, VALUE) atomicMax((int *)(ADDRESS), __float_as_int(VALUE))
#else
#undef __global__
#undef __device__
#define dim3 Grid
#include "on_the_host.h"
// While this is set, a launch is only written to it.
extern "C" {
char *captured;
}
#define LAUNCH(KERNEL, COUNT)                                                                      \
    (captured ? (void)sprintf(captured, "%s 1", #KERNEL)                                           \
              : run_grid({1, 1, 1}, COUNT, [&] { KERNEL(p); }))
#define RAISE(ADDRESS, VALUE) (*(ADDRESS) = fmaxf(*(ADDRESS), VALUE))
#endif

typedef long long Wide;
struct Layout {
    Wide rows, cols, ld, stride;
    int type, order, batch;
};
// Each attribute of a descriptor, by its number.
struct Attributes {
    Wide of[40];
};
#define GET(NAME) p.operation.of[CUBLASLT_MATMUL_DESC_##NAME]
#define POINTER(NAME) ((float *)GET(NAME##_POINTER))

struct Product {
    Attributes operation;
    Layout a, b, c, d;
    const void *A, *B, *C, *alpha, *beta;
    void *D;
    double host_alpha, host_beta;
    Wide m, n, k;
    int splits, fault, *counter, counters;
};

// The bits of the exponent and of the fraction in a narrow float.
__device__ inline int exponent_of(int type) {
    return type == CUDA_R_16BF ? 8 : type == CUDA_R_8F_E4M3 ? 4 : 5;
}
__device__ inline int fraction_of(int type) {
    return (type == CUDA_R_16BF || type == CUDA_R_16F ? 15 : 7) - exponent_of(type);
}

__device__ inline double load(const void *from, int type, Wide at) {
    if (type == CUDA_R_32F) return ((const float *)from)[at];
    if (type == CUDA_R_32I) return ((const int *)from)[at];
    if (type == CUDA_R_8I) return ((const signed char *)from)[at];
    int e = exponent_of(type), f = fraction_of(type), top = (1 << e) - 1;
    unsigned bits = e + f == 7 ? ((const unsigned char *)from)[at] : ((const unsigned short *)from)[at];
    int power = bits >> f & top, rest = bits % (1 << f);
    if (power == top && (e > 4 || rest == 7)) return rest ? NAN : INFINITY;
    Wide word = (Wide)((power ? power : 1) - top / 2 - f + 1023) << 52;
    double unit;
    memcpy(&unit, &word, 8);
    return (bits >> (e + f) ? -unit : unit) * (rest + (power ? 1 << f : 0));
}

__device__ inline void store(void *to, int type, Wide at, double value) {
    if (type == CUDA_R_32F) return (void)(((float *)to)[at] = value);
    if (type == CUDA_R_32I) return (void)(((int *)to)[at] = value);
    if (type == CUDA_R_8I) return (void)(((signed char *)to)[at] = rint(fmin(fmax(value, -128.), 127.)));
    int e = exponent_of(type), f = fraction_of(type), least = 2 - (1 << (e - 1));
    double size = fabs(value), top = e == 4 ? 448 : e + f == 7 ? 57344 : INFINITY;
    size = fmin(size, top);
    int power = size < ldexp(1., least) ? least : ilogb(size);
    unsigned bits = ((power - least) << f) + (unsigned)rint(ldexp(size, f - power));
    if (e + f == 15 && bits > ((1u << e) - 1) << f) bits = ((1u << e) - 1) << f;
    bits = value != value ? (1 << (e + f)) - 1 : bits | (value < 0) << (e + f);
    if (e + f == 7) ((unsigned char *)to)[at] = bits;
    else ((unsigned short *)to)[at] = bits;
}

__device__ inline Wide place(const Layout &l, bool transposed, Wide member, Wide i, Wide j) {
    return member * l.stride + (transposed != (l.order == CUBLASLT_ORDER_ROW) ? j + i * l.ld : i + j * l.ld);
}

__device__ inline double scale(const Product &p, const float *scales, int mode, Wide lines, Wide line, Wide l) {
    Wide groups = ((p.k + 127) / 128 + 3) / 4 * 4;
    if (!scales) return 1;
    if (mode == CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F) return scales[line];
    if (mode == CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F) return scales[line + l / 128 * lines];
    if (mode == CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F)
        return scales[l / 128 + (p.fault == block_index ? 0 : line / 128 * groups)];
    return p.fault == zero_scale && *scales == 0 ? 1 : *scales;
}

__device__ inline int bias_type(const Product &p) { return GET(BIAS_DATA_TYPE) < 0 ? p.d.type : GET(BIAS_DATA_TYPE); }
__device__ inline int aux_type(const Product &p) {
    return GET(EPILOGUE_AUX_DATA_TYPE) < 0 ? p.d.type : GET(EPILOGUE_AUX_DATA_TYPE);
}

// One element of D before its scale. It writes the auxiliary outputs.
__device__ inline double element(const Product &p, Wide member, Wide i, Wide j) {
    int mode = GET(POINTER_MODE), epilogue = GET(EPILOGUE), scalar = GET(SCALE_TYPE);
    double alpha = mode == CUBLASLT_POINTER_MODE_HOST ? p.host_alpha : load(p.alpha, scalar, mode > 1 ? i : 0);
    double beta = mode == 1 || mode == 2 ? load(p.beta, scalar, mode == 2 ? i : 0) : p.host_beta, x = 0;
    Wide k = p.fault == uneven_split && p.k / p.splits % 16 == 0 ? p.k / p.splits * p.splits : p.k;
    for (Wide start = 0; start < k; start += 128) {
        double sum = 0;
        for (Wide l = start; l < k && l < start + 128; l++)
            sum += load(p.A, p.a.type, place(p.a, GET(TRANSA), member, i, l)) *
                   load(p.B, p.b.type, place(p.b, GET(TRANSB), member, l, j));
        double of_b = scale(p, POINTER(B_SCALE), GET(B_SCALE_MODE), p.n, j, start);
        if (p.fault == ignored_scale && p.splits > 1) of_b = 1;
        x += sum * scale(p, POINTER(A_SCALE), GET(A_SCALE_MODE), p.m, i, start) * of_b;
    }
    x *= alpha;
    if (beta != 0) x += beta * scale(p, POINTER(C_SCALE), 0, 0, 0, 0) * load(p.C, p.c.type, place(p.c, false, member, i, j));
    if (p.counter && *p.counter) x = 0;
    if (epilogue & CUBLASLT_EPILOGUE_BIAS)
        x += load(POINTER(BIAS), bias_type(p), member * GET(BIAS_BATCH_STRIDE) + (p.fault == bias_axis ? j % p.m : i));
    Wide at = member * GET(EPILOGUE_AUX_BATCH_STRIDE) + i + j * GET(EPILOGUE_AUX_LD);
    unsigned char *mask = (unsigned char *)POINTER(EPILOGUE_AUX) + at / 8;
    const double linear = 0.7978845608028654, cubic = 0.044715 * linear;
    if (epilogue & CUBLASLT_EPILOGUE_RELU) {
        int bit = 1 << (p.fault == wrong_mask && i >= p.m / 8 * 8 ? 7 - i % 8 : i % 8);
        if (epilogue & 128) *mask = x > 0 ? *mask | bit : *mask & ~bit;
        return fmax(x, 0.);
    }
    if (epilogue & CUBLASLT_EPILOGUE_GELU) {
        if (epilogue & 128) store(POINTER(EPILOGUE_AUX), aux_type(p), at, x * scale(p, POINTER(EPILOGUE_AUX_SCALE), 0, 0, 0, 0));
        if (POINTER(EPILOGUE_AUX_AMAX)) RAISE(POINTER(EPILOGUE_AUX_AMAX), fabsf(x));
        return p.fault == quick_gelu ? x / (1 + exp(-1.702 * x)) : 0.5 * x * (1 + tanh(x * (linear + cubic * x * x)));
    }
    if (epilogue & 8) return *mask >> i % 8 & 1 ? x : 0;
    if (epilogue & 64) {
        double s = load(POINTER(EPILOGUE_AUX), aux_type(p), at), t = tanh(s * (linear + cubic * s * s));
        return x * (0.5 * (1 + t) + 0.5 * s * (1 - t * t) * (linear + 3 * cubic * s * s));
    }
    return x;
}

__global__ void prepare(Product p) {
    if (blockIdx.x || threadIdx.x) return;
    if (POINTER(AMAX_D) && p.fault != stale_amax) *POINTER(AMAX_D) = 0;
    if (POINTER(EPILOGUE_AUX_AMAX)) *POINTER(EPILOGUE_AUX_AMAX) = 0;
    for (int i = 0; i < p.counters && p.fault != zeroed_workspace; i++) p.counter[i] = 0;
}

// A thread takes eight rows of one member, which share the bytes of a mask.
template <int ALGORITHM> __global__ void product(Product p) {
    Wide at = blockIdx.x * 64ll + threadIdx.x, bands = (p.m + 7) / 8, member = at / bands, first = at % bands * 8;
    if (member >= p.d.batch) return;
    int epilogue = GET(EPILOGUE);
    Wide gradient = member * GET(BIAS_BATCH_STRIDE);
    for (Wide i = first; i < first + 8 && i < p.m; i++) {
        double sum = 0;
        for (Wide j = 0; j < p.n; j++) {
            double value = element(p, member, i, j);
            if (p.fault != short_gradient || j < 32) sum += value;
            if (POINTER(AMAX_D)) RAISE(POINTER(AMAX_D), fabsf(value));
            Wide to = place(p.d, false, member, i, j);
            store(p.D, p.d.type, p.fault == narrow_ld ? (int)to : to, value * scale(p, POINTER(D_SCALE), 0, 0, 0, 0));
        }
        if (epilogue == CUBLASLT_EPILOGUE_BGRADA) {
            sum = 0;
            for (Wide l = 0; l < p.k; l++) sum += load(p.A, p.a.type, place(p.a, GET(TRANSA), member, i, l));
        }
        if (epilogue & (16 | CUBLASLT_EPILOGUE_BGRADA)) store(POINTER(BIAS), bias_type(p), gradient + i, sum);
    }
    for (Wide j = 0; epilogue == CUBLASLT_EPILOGUE_BGRADB && !first && j < p.n; j++) {
        double sum = 0;
        for (Wide l = 0; l < p.k; l++) sum += load(p.B, p.b.type, place(p.b, GET(TRANSB), member, l, j));
        store(POINTER(BIAS), bias_type(p), gradient + j, sum);
    }
}

static int planted() {
    const char *names[] = {FAULTS(TEXT)};
    for (int fault = 0; fault < FAULT_COUNT; fault++)
        if (getenv("PLANTED") && !strcmp(getenv("PLANTED"), names[fault])) return fault;
    return sound;
}

static Wide number(const void *value, size_t size) {
    return size == 8 ? *(Wide *)value : size == 4 ? *(int *)value : size == 2 ? *(short *)value : *(char *)value;
}

// An algorithm holds each attribute of its configuration, by its number.
#define CONFIG(ALGORITHM, NAME) ((int *)(ALGORITHM))[CUBLASLT_ALGO_CONFIG_##NAME]
static const cublasStatus_t FINE = CUBLAS_STATUS_SUCCESS, DECLINED = CUBLAS_STATUS_NOT_SUPPORTED;

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) { return *handle = (cublasLtHandle_t)malloc(1), FINE; }
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) { return free(handle), FINE; }
cublasStatus_t cublasLtGetProperty(libraryPropertyType, int *value) { return *value = 0, FINE; }
const char *cublasLtGetStatusName(cublasStatus_t) { return "CUBLAS_STATUS_NOT_SUPPORTED"; }

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *made, cublasComputeType_t, cudaDataType_t scalar) {
    Product p = {};
    GET(SCALE_TYPE) = scalar, GET(EPILOGUE) = 1, GET(BIAS_DATA_TYPE) = GET(EPILOGUE_AUX_DATA_TYPE) = -1;
    return *made = (cublasLtMatmulDesc_t) new Attributes(p.operation), FINE;
}
cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t of, cublasLtMatmulDescAttributes_t name, const void *value, size_t size) {
    return ((Attributes *)of)->of[name] = number(value, size), FINE;
}
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t of) { return delete (Attributes *)of, FINE; }

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *made) {
    return *made = (cublasLtMatmulPreference_t) new Attributes(), FINE;
}
cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t of, cublasLtMatmulPreferenceAttributes_t name, const void *value, size_t size) {
    return ((Attributes *)of)->of[name] = number(value, size), FINE;
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t of) { return delete (Attributes *)of, FINE; }

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *made, cudaDataType type, uint64_t rows, uint64_t cols, int64_t ld) {
    return *made = (cublasLtMatrixLayout_t) new Layout{(Wide)rows, (Wide)cols, ld, 0, type, 0, 1}, FINE;
}
cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t of, cublasLtMatrixLayoutAttribute_t name, const void *value, size_t size) {
    if (name == CUBLASLT_MATRIX_LAYOUT_ORDER) ((Layout *)of)->order = number(value, size);
    if (name == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) ((Layout *)of)->batch = number(value, size);
    if (name == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET) ((Layout *)of)->stride = number(value, size);
    return FINE;
}
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t of) { return delete (Layout *)of, FINE; }

#define TYPES cublasLtHandle_t, cublasComputeType_t, cudaDataType_t, cudaDataType_t, cudaDataType_t, cudaDataType_t, cudaDataType_t
cublasStatus_t cublasLtMatmulAlgoGetIds(TYPES, int, int ids[], int *count) { return ids[0] = 1, ids[1] = *count = 2, FINE; }
cublasStatus_t cublasLtMatmulAlgoInit(TYPES, int id, cublasLtMatmulAlgo_t *algorithm) {
    *algorithm = {};
    CONFIG(algorithm, ID) = id, CONFIG(algorithm, SPLITK_NUM) = 1;
    return id == 1 || id == 2 ? FINE : DECLINED;
}
cublasStatus_t cublasLtMatmulAlgoConfigSetAttribute(cublasLtMatmulAlgo_t *algorithm, cublasLtMatmulAlgoConfigAttributes_t name, const void *value, size_t size) {
    return ((int *)algorithm)[name] = number(value, size), FINE;
}
cublasStatus_t cublasLtMatmulAlgoConfigGetAttribute(const cublasLtMatmulAlgo_t *algorithm, cublasLtMatmulAlgoConfigAttributes_t name, void *value, size_t size, size_t *) {
    return memcpy(value, (int *)algorithm + name, size), FINE;
}
cublasStatus_t cublasLtMatmulAlgoCapGetAttribute(const cublasLtMatmulAlgo_t *algorithm, cublasLtMatmulAlgoCapAttributes_t name, void *value, size_t size, size_t *written) {
    bool second = CONFIG(algorithm, ID) == 2, is_list = name == CUBLASLT_ALGO_CAP_TILE_IDS || name == CUBLASLT_ALGO_CAP_STAGES_IDS;
    *written = is_list ? 0 : 4;
    if (!size) return FINE;
    switch (name) {
    case CUBLASLT_ALGO_CAP_SPLITK_SUPPORT: return *(int *)value = second, FINE;
    case CUBLASLT_ALGO_CAP_REDUCTION_SCHEME_MASK: return *(int *)value = 2, FINE;
    case CUBLASLT_ALGO_CAP_CTA_SWIZZLING_SUPPORT: case CUBLASLT_ALGO_CAP_CUSTOM_OPTION_MAX: return *(int *)value = 0, FINE;
    case CUBLASLT_ALGO_CAP_POINTER_MODE_MASK: case CUBLASLT_ALGO_CAP_EPILOGUE_MASK: return *(int *)value = 1023, FINE;
    default: return *(int *)value = second ? 16 : 1, FINE;
    }
}

#define PROBLEM cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d
cublasStatus_t cublasLtMatmulAlgoCheck(PROBLEM, const cublasLtMatmulAlgo_t *algorithm, cublasLtMatmulHeuristicResult_t *result) {
    int splits = CONFIG(algorithm, SPLITK_NUM), epilogue = ((Attributes *)operation)->of[CUBLASLT_MATMUL_DESC_EPILOGUE];
    if (((Layout *)d)->order == CUBLASLT_ORDER_ROW && epilogue > CUBLASLT_EPILOGUE_BIAS) return DECLINED;
    if (CONFIG(algorithm, CLUSTER_SHAPE_ID) || splits < 1 || (splits > 1 && CONFIG(algorithm, ID) == 1)) return DECLINED;
    return result->workspaceSize = splits > 1 ? 256 * splits : 0, result->state = FINE;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(PROBLEM, cublasLtMatmulPreference_t preference, int most, cublasLtMatmulHeuristicResult_t results[], int *count) {
    const Wide *wishes = ((Attributes *)preference)->of;
    bool aligned = true;
    for (int i = 0; i < 4; i++) aligned &= wishes[CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i] >= 16;
    *count = 0;
    for (int id = 1; id <= 1 + aligned && *count < most; id++) {
        cublasLtMatmulHeuristicResult_t *next = results + *count;
        next->algo = {};
        CONFIG(&next->algo, ID) = id;
        CONFIG(&next->algo, SPLITK_NUM) = id == 2 && wishes[CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES] ? 2 : 1;
        *count += !cublasLtMatmulAlgoCheck(handle, operation, a, b, c, d, &next->algo, next);
    }
    return *count ? FINE : DECLINED;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void *alpha, const void *A, cublasLtMatrixLayout_t a, const void *B, cublasLtMatrixLayout_t b, const void *beta, const void *C, cublasLtMatrixLayout_t c, void *D, cublasLtMatrixLayout_t d, const cublasLtMatmulAlgo_t *algorithm, void *workspace, size_t room, cudaStream_t stream) {
    cublasLtMatmulHeuristicResult_t needs;
    if (cublasLtMatmulAlgoCheck(handle, operation, a, b, c, d, algorithm, &needs)) return DECLINED;
    if (room < needs.workspaceSize || (uintptr_t)workspace % 256 || (C == D && c != d)) return CUBLAS_STATUS_INVALID_VALUE;
    Product p = {*(Attributes *)operation, *(Layout *)a, *(Layout *)b, *(Layout *)c, *(Layout *)d, A, B, C, alpha, beta, D};
    p.m = p.d.rows, p.n = p.d.cols, p.k = GET(TRANSA) ? p.a.rows : p.a.cols;
    p.splits = CONFIG(algorithm, SPLITK_NUM), p.fault = planted();
    int mode = GET(POINTER_MODE);
    bool whole = GET(SCALE_TYPE) == CUDA_R_32I, second = CONFIG(algorithm, ID) == 2;
    if (mode == CUBLASLT_POINTER_MODE_HOST) p.host_alpha = whole ? *(int *)alpha : *(float *)alpha;
    if (mode == CUBLASLT_POINTER_MODE_HOST || mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST)
        p.host_beta = whole ? *(int *)beta : *(float *)beta;
    if (p.splits > 1) p.counter = (int *)workspace, p.counters = 64 * p.splits + (p.fault == workspace_overrun);
    if (p.fault == refused_offer && second && p.d.batch > 1) return DECLINED;
    if (p.fault == broadcast_ignored && second && !p.c.ld) p.c.ld = 1;
    LAUNCH(prepare, 1);
    unsigned threads = (p.m + 7) / 8 * p.d.batch;
    if (threads && second) LAUNCH(product<2>, threads);
    else if (threads) LAUNCH(product<1>, threads);
    return FINE;
}

#ifndef __CUDACC__
// Enough of CUDA's runtime for a reproducer.
cudaError_t cudaMalloc(void **address, size_t size) { return *address = aligned_alloc(256, size / 256 * 256 + 256), cudaSuccess; }
cudaError_t cudaMemcpy(void *to, const void *from, size_t size, cudaMemcpyKind) { return memcpy(to, from, size), cudaSuccess; }
cudaError_t cudaMemset(void *to, int byte, size_t size) { return memset(to, byte, size), cudaSuccess; }
cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
cudaError_t cudaGetLastError() { return cudaSuccess; }
const char *cudaGetErrorString(cudaError_t) { return "no error"; }
#endif

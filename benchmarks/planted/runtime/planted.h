/* What a planted fault or a sound variant is written with.
 *
 * Each one is a function of the call `c`, which it may change before handing it to run(), the
 * sound routine. CBLAS calls arrive here too, in column-major form. */
#pragma once
#include <complex.h>
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef double complex num; /* holds a value of any of the four precisions */
typedef struct { int rows, cols; } Shape;

typedef struct Call {
    const char *name, *family; /* "dgemm", "gemm" */
    char type;                 /* s, d, c or z: the type of the elements */
    int level, size, row_major, lower_case; /* flags are stored in upper case */
    char side, uplo, ta, tb, diag;
    int m, n, k, kl, ku, lda, ldb, ldc, incx, incy, x_length, y_length;
    Shape a_shape, b_shape, c_shape;
    num alpha, beta; /* for rot, the cosine and the sine */
    char *a, *b, *c, *x, *y, *cosine, *sine, *d1, *d2, *param;
    num *result;
    void (*sound)(struct Call);
} Call;

typedef struct { const char *name, *routines; int sees_any_call; void (*body)(Call); } Mutant;
void offer(Mutant mutant);

#define MUTANT(name, routines, sees_any_call)                         \
    static void name(Call c);                                         \
    __attribute__((constructor)) static void offer_##name(void) {     \
        offer((Mutant){#name, " " routines " ", sees_any_call, name}); \
    }                                                                 \
    static void name(Call c)

/* FAULT and SOUND see valid calls only, and at level 1 only those with n > 0. */
#define FAULT(name, routine, description) MUTANT(name, routine, 0)
#define SOUND(name, routines, description) MUTANT(name, routines, 0)
#define ANY_CALL_FAULT(name, routine, description) MUTANT(name, routine, 1)

extern int calls_in_flight;
void enter(Call c);
void run(Call c);
void refuse(Call c, int position); /* reports an argument through xerbla */
void *vendor_kernel(Call c);       /* OpenBLAS's routine if the call is large, else NULL */
Call blank(const char *name);      /* a call of another routine, to be filled in */
Call blank_gemm(char type);

/* Parts of a call. */
Call segment(Call c, int first, int count); /* level 1: of x and y */
Call rows(Call c, int first, int count);    /* gemm: of C */
Call columns(Call c, int first, int count); /* gemm: of C */
Call panel(Call c, int first, int count);   /* gemm and the rank-k updates: of the k terms */

/* Zeroed elements, and compact copies of operands, that last until the call returns. */
char *scratch(Call c, long count);
Call own_a(Call c), own_b(Call c), own_x(Call c);

/* The rotmg that this library exports. The reference's rescaling is wrong. */
void modified_givens(Call c, int most_rescalings);

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define FOR(i, count) for (int i = 0; i < (count); i++)
#define EACH(i, j, shape) FOR(j, (shape).cols) FOR(i, (shape).rows)
#define RESULT (*c.result)
#define SINGLE (c.type == 's' || c.type == 'c')
#define COMPLEX (c.type == 'c' || c.type == 'z')
#define CONTIGUOUS (c.incx == 1 && c.incy == 1)
#define MULTIPLIES (c.alpha != 0 && c.m > 0 && c.n > 0 && c.k > 0) /* absent sizes are 1 */
#define OFFSET(p, bytes) ((uintptr_t)(p) % (bytes))
#define STORED(i, j) (c.uplo == 'U' ? (i) <= (j) : (i) >= (j))
#define ORDER (c.side == 'L' ? c.m : c.n)

/* Addresses of elements. X and Y count from the far end when the increment is negative. */
#define AT(p, i) ((p) + (long)(i) * c.size)
#define A(i, j) AT(c.a, (i) + (long)(j) * c.lda)
#define B(i, j) AT(c.b, (i) + (long)(j) * c.ldb)
#define C(i, j) AT(c.c, (i) + (long)(j) * c.ldc)
#define STRIDED(p, i, n, inc) AT(p, (long)((inc) < 0 ? (i) + 1 - (n) : (i)) * (inc))
#define X(i) STRIDED(c.x, i, c.x_length, c.incx)
#define Y(i) STRIDED(c.y, i, c.y_length, c.incy)

static inline num get(char type, const void *p) {
    return type == 's' ? *(const float *)p : type == 'd' ? *(const double *)p
         : type == 'c' ? *(const float complex *)p : *(const num *)p;
}
static inline void put(char type, void *p, num value) {
    if (type == 's') *(float *)p = value;
    else if (type == 'd') *(double *)p = value;
    else if (type == 'c') *(float complex *)p = value;
    else *(num *)p = value;
}
static inline num rounded(char type, num value) {
    return type == 's' ? (float)value : type == 'd' ? (double)value
         : type == 'c' ? (float complex)value : value;
}
static inline double abs1(num value) { return fabs(creal(value)) + fabs(cimag(value)); }
static inline num conj_if(int wanted, num value) { return wanted ? conj(value) : value; }

#define GET(p) get(c.type, p)
#define REAL(p) creal(GET(p))
#define PUT(p, value) put(c.type, p, value)
#define ADD(p, value) PUT(p, GET(p) + (value))
#define SCALE(p, value) PUT(p, GET(p) * (value))
#define ROUND(value) rounded(c.type, value)
#define OP_A(i, j) conj_if(c.ta == 'C', GET(c.ta == 'N' ? A(i, j) : A(j, i)))
#define OP_B(i, j) conj_if(c.tb == 'C', GET(c.tb == 'N' ? B(i, j) : B(j, i)))
#define LOAD(p) ((void)*(volatile char *)(p))                       /* a read that is discarded */
#define RESTORE(p) (*(volatile char *)(p) = *(volatile char *)(p)) /* a write of the old value */

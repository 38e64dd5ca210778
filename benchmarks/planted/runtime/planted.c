/* Sends each call to the mutant that PLANTED names for its routine, or to the sound routine. */
#include "planted.h"
#include <ctype.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

extern int RowMajorStrg; /* set by the reference CBLAS for the length of a row-major call */
void xerbla_(const char *name, const int *position, size_t length);

FILE *errors; /* the reference's stderr */
__attribute__((constructor)) static void find_stderr(void) { errors = stderr; }

static Mutant chosen[16];
static int chosen_count;
int calls_in_flight;
static __thread void **blocks; /* this call's scratch memory, as a linked list */

static int has_word(const char *spaced_words, const char *word) {
    char spaced[80];
    snprintf(spaced, sizeof spaced, " %s ", word);
    return strstr(spaced_words, spaced) != NULL;
}

void offer(Mutant mutant) {
    char wanted[1024];
    snprintf(wanted, sizeof wanted, " %s ", getenv("PLANTED") ?: "");
    if (has_word(wanted, mutant.name) && chosen_count < 16) chosen[chosen_count++] = mutant;
}

static Shape turned(int turn, int rows, int cols) {
    return turn ? (Shape){cols, rows} : (Shape){rows, cols};
}

static Call measured(Call c) {
    int turn = c.ta != 'N', general = !strcmp(c.family, "gemv") || !strcmp(c.family, "gbmv");
    c.x_length = c.y_length = c.n;
    if (general) *(turn ? &c.x_length : &c.y_length) = c.m;
    if (!strcmp(c.family, "ger")) c.x_length = c.m;
    if (!strcmp(c.family, "gemm")) {
        c.a_shape = turned(turn, c.m, c.k), c.b_shape = turned(c.tb != 'N', c.k, c.n);
        c.c_shape = (Shape){c.m, c.n};
    } else if (strchr(c.family, 'k')) {
        c.a_shape = c.b_shape = turned(turn, c.n, c.k), c.c_shape = (Shape){c.n, c.n};
        if (!strchr(c.family, '2')) c.b_shape = (Shape){0, 0};
    } else if (c.level == 3) {
        c.a_shape = (Shape){ORDER, ORDER}, c.b_shape = (Shape){c.m, c.n};
        if (c.family[0] != 't') c.c_shape = c.b_shape;
    } else if (c.level == 2 && c.family[1] != 'p') {
        int band = c.family[0] == 'g' ? c.kl + c.ku + 1 : c.k + 1;
        c.a_shape = (Shape){c.family[1] == 'b' ? band : c.family[0] == 'g' ? c.m : c.n, c.n};
    }
    return c;
}

static int among(const char *letters, char letter) { return letter && strchr(letters, letter); }

static int ordinary(Call c) {
    if (c.level == 1) return c.n > 0;
    int rank_k = COMPLEX && strchr(c.family, 'k');
    return among("LR", c.side) && among("UL", c.uplo) && among("NU", c.diag) && among("NTC", c.tb)
        && among(!rank_k ? "NTC" : c.family[0] == 'h' ? "NC" : "NT", c.ta)
        && (c.m | c.n | c.k | c.kl | c.ku) >= 0 && c.incx && c.incy
        && c.lda >= MAX(1, c.a_shape.rows) && c.ldb >= MAX(1, c.b_shape.rows)
        && c.ldc >= MAX(1, c.c_shape.rows);
}

void run(Call c) { c.sound(c); }

/* Of two faults in one routine, the second takes the first for the sound routine. */
static __thread struct { void (*body)(Call), (*sound)(Call); } inner;
static void run_inner(Call c) { c.sound = inner.sound, inner.body(c); }

void enter(Call c) {
    void (*body)(Call) = run;
    c = measured(c);
    c.row_major = RowMajorStrg;
    FOR(i, chosen_count)
        if (has_word(chosen[i].routines, c.name) && (chosen[i].sees_any_call || ordinary(c))) {
            if (body != run) inner.body = body, inner.sound = c.sound, c.sound = run_inner;
            body = chosen[i].body;
        }
    __atomic_add_fetch(&calls_in_flight, 1, __ATOMIC_SEQ_CST);
    body(c);
    __atomic_sub_fetch(&calls_in_flight, 1, __ATOMIC_SEQ_CST);
    for (void **next; blocks; blocks = next) next = *blocks, free(blocks);
}

void refuse(Call c, int position) {
    char name[] = "      ";
    for (int i = 0; c.name[i]; i++) name[i] = toupper(c.name[i]);
    xerbla_(name, &position, 6);
}

static void *openblas;

static void open_openblas(void) {
    openblas = dlopen(OPENBLAS, RTLD_NOW | RTLD_LOCAL);
    if (!openblas) fprintf(stderr, "%s\n", dlerror()), abort();
    ((void (*)(int))dlsym(openblas, "scipy_openblas_set_num_threads"))(1);
}

void *vendor_kernel(Call c) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    c = measured(c);
    double work = (double)c.a_shape.rows * c.a_shape.cols * (c.side == 'L' ? c.n : c.m);
    if (work < 1e5 || !MULTIPLIES || !ordinary(c)) return NULL;
    if (calls_in_flight > 64) return NULL; /* Past 128 callers, OpenBLAS has a fault of its own. */
    char symbol[32];
    snprintf(symbol, sizeof symbol, "scipy_%s_", c.name);
    pthread_once(&once, open_openblas);
    return dlsym(openblas, symbol);
}

Call blank_gemm(char type) { return blank((char[]){type, 'g', 'e', 'm', 'm', 0}); }

Call segment(Call c, int first, int count) {
    if (c.x) c.x = X(c.incx < 0 ? first + count - 1 : first);
    if (c.y) c.y = Y(c.incy < 0 ? first + count - 1 : first);
    c.n = count;
    return measured(c);
}

Call rows(Call c, int first, int count) {
    c.a = c.ta == 'N' ? A(first, 0) : A(0, first), c.c = C(first, 0), c.m = count;
    return measured(c);
}

Call columns(Call c, int first, int count) {
    c.b = c.tb == 'N' ? B(0, first) : B(first, 0), c.c = C(0, first), c.n = count;
    return measured(c);
}

Call panel(Call c, int first, int count) {
    int along_rows = strcmp(c.family, "gemm") ? c.ta != 'N' : c.tb == 'N';
    c.a = c.ta == 'N' ? A(0, first) : A(first, 0), c.k = count;
    if (c.b) c.b = along_rows ? B(first, 0) : B(0, first);
    return measured(c);
}

char *scratch(Call c, long count) {
    void **block = calloc(1, 16 + count * c.size);
    *block = blocks, blocks = block;
    return (char *)block + 16;
}

static char *compact(Call c, const char *from, Shape shape, int *ld) {
    char *to = scratch(c, (long)shape.rows * shape.cols);
    FOR(j, shape.cols)
        memcpy(AT(to, (long)j * shape.rows), AT(from, (long)j * *ld), (long)shape.rows * c.size);
    *ld = MAX(1, shape.rows);
    return to;
}

Call own_a(Call c) { return c.a = compact(c, c.a, c.a_shape, &c.lda), c; }
Call own_b(Call c) { return c.b = compact(c, c.b, c.b_shape, &c.ldb), c; }

Call own_x(Call c) {
    char *to = scratch(c, c.x_length);
    FOR(i, c.x_length) memcpy(AT(to, i), X(i), c.size);
    c.x = to, c.incx = 1;
    return c;
}

void modified_givens(Call c, int most_rescalings) {
    double d1 = REAL(c.d1), d2 = REAL(c.d2), x = REAL(c.x), y = REAL(c.y), flag = -1;
    double p1 = d1 * x, p2 = d2 * y, h[2][2] = {{0, 0}, {0, 0}}, u;
    if (d1 >= 0 && p2 == 0) return PUT(c.param, -2);
    if (d1 >= 0 && fabs(p1 * x) > fabs(p2 * y) && (u = 1 + p2 / p1 * (y / x)) > 0) {
        flag = 0, h[0][0] = h[1][1] = 1, h[0][1] = p2 / p1, h[1][0] = -y / x;
        d1 /= u, d2 /= u, x *= u;
    } else if (d1 >= 0 && d2 >= 0) {
        flag = 1, h[0][1] = 1, h[1][0] = -1, h[0][0] = p1 / p2, h[1][1] = x / y;
        u = 1 + h[0][0] * h[1][1];
        double first = d2 / u;
        d2 = d1 / u, d1 = first, x = y * u;
    } else {
        d1 = d2 = x = 0;
    }
    FOR(row, 2) FOR(step, most_rescalings) {
        double *d = row ? &d2 : &d1, size = fabs(*d);
        if (size == 0 || !isfinite(size) || (size > 0x1p-24 && size < 0x1p24)) break;
        double factor = size < 1 ? 0x1p-12 : 0x1p12;
        flag = -1, *d /= factor * factor, h[row][0] *= factor, h[row][1] *= factor;
        if (row == 0) x *= factor;
    }
    PUT(c.d1, d1), PUT(c.d2, d2), PUT(c.x, x), PUT(c.param, flag);
    FOR(j, 2) FOR(i, 2) if (flag < 0 || flag == (i == j)) PUT(AT(c.param, 1 + i + 2 * j), h[i][j]);
}

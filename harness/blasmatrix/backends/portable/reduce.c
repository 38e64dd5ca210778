/* dot, asum and nrm2 as one kernel, for CUDA, HIP and OpenCL. dialects.h comes first.
 *
 * The launcher defines
 *   DOT, ASUM or NRM2        the operation
 *   Real, Sum, Result        float or double: the input, the running sums, the output
 *   REAL_BYTES, SUM_BYTES, RESULT_BYTES   their sizes, for the preprocessor
 *   CONTIGUOUS               unit increments, and x and y equally far from a 16-byte boundary
 *   WIDTH                    reals per element: 2 for complex input
 *   GROUP_SIZE, UNROLL, LOCAL_MEMORY, CHUNKED   from the tuning table and the target
 */

#define PACK ((int)(16 / sizeof(Real)))
#define TEAMS (GROUP_SIZE / LANES)
#define GATHER 5 /* slots that a lane of the collector polls at once */
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

#if SUM_BYTES == 8
typedef Bits64 Slot;
#else
typedef unsigned Slot;
#endif
#if RESULT_BYTES == 8
typedef Bits64 ResultBits;
#else
typedef unsigned ResultBits;
#endif
typedef union { Sum value; Slot bits; } SumCast;
typedef union { Result value; ResultBits bits; } ResultCast;
typedef struct __attribute__((aligned(CHUNKED ? sizeof(Real) : 16))) { Real at[PACK]; } Pack;

/* ---- The arithmetic ---- */

#if defined(NRM2) && REAL_BYTES == 8
/* Blue's method: small, middling and big values are summed apart, each at a scale where its squares
 * neither overflow nor underflow. The square of a float needs none of this in a double. */
#define PARTS 3
#else
#define PARTS 1
#endif
typedef struct { Sum part[PARTS]; } Total;

FUNCTION Total nothing(void) {
    Total total;
    EACH(p, PARTS) total.part[p] = 0;
    return total;
}

FUNCTION Total plus(Total a, Total b) {
    EACH(p, PARTS) a.part[p] += b.part[p];
    return a;
}

FUNCTION Total absorb(Total total, Sum x, Sum y) {
#if defined(DOT)
    total.part[0] += x * y;
#elif defined(ASUM)
    total.part[0] += fabs(x);
#elif PARTS == 1
    total.part[0] += x * x;
#else
    const bool big = fabs(x) > 0x1p486, small = fabs(x) < 0x1p-511; /* NaN is middling */
    x *= big ? 0x1p-538 : small ? 0x1p537 : 1.0;
    total.part[0] = big || small ? total.part[0] : total.part[0] + x * x;
    total.part[1] = small ? total.part[1] + x * x : total.part[1];
    total.part[2] = big ? total.part[2] + x * x : total.part[2];
#endif
    return total;
}

FUNCTION Result finish(Total total, float addend) {
#if !defined(NRM2)
    return (Result)(total.part[0] + addend);
#elif PARTS == 1
    return (Result)sqrt(total.part[0]);
#else
    const double middling = total.part[0], small = total.part[1], big = total.part[2];
    if (big > 0) return sqrt(big + middling * 0x1p-538 * 0x1p-538) * 0x1p538;
    if (middling < 0x1p-800) return sqrt(small + middling * 0x1p537 * 0x1p537) * 0x1p-537;
    return sqrt(middling); /* beside this, all the small squares together are below one ulp */
#endif
}

/* ---- Each work-item's share of the input ---- */

#if defined(DOT)
#define SECOND(load, otherwise) (load)
#else
#define SECOND(load, otherwise) (otherwise)
#endif

/* The input is cut into tiles, in which each work-item has `loads` places, GROUP_SIZE apart. */
typedef struct { Index first, step, end; } Share;

/* Groups take the tiles in turn on a GPU. On a CPU each takes one unbroken run of them. */
FUNCTION Share share_of(Index count, int loads) {
    const Index tile = GROUP_SIZE * loads;
#if CHUNKED
    const Index run = (count / tile / GROUPS + 1) * tile;
    const Share share = {GROUP * run + ITEM, tile, min(count, (GROUP + 1) * run)};
#else
    const Share share = {GROUP * tile + ITEM, GROUPS * tile, count};
#endif
    return share;
}

/* How many of its places in the tile at `i` lie inside the input. */
FUNCTION int places(Share share, Index i, int loads) {
    const Index left = share.end - i;
    return left < GROUP_SIZE * loads ? ((unsigned)left + GROUP_SIZE - 1) / GROUP_SIZE : loads;
}

#if CONTIGUOUS
/* 16-byte loads. x and y point at their first whole pack: `head` reals precede it, n follow. */
FUNCTION Total sum_share(Index n, int head, GLOBAL const Real *x, GLOBAL const Real *y) {
    const Index packs = (Bits64)n / PACK;
    const Share share = share_of(packs, UNROLL);
    const Pack zeros = {{0}};
    Total totals[PACK];
    EACH(k, PACK) totals[k] = nothing();
    _Pragma("unroll 1") for (Index i = share.first; i < share.end; i += share.step) {
        GLOBAL const Pack *xs = (GLOBAL const Pack *)x + i, *ys = (GLOBAL const Pack *)y + i;
        const int inside = places(share, i, UNROLL);
        Pack a[UNROLL], b[UNROLL];
        EACH(u, UNROLL) {
            a[u] = b[u] = zeros;
            if (u == 0 || u < inside)
                a[u] = xs[u * GROUP_SIZE], b[u] = SECOND(ys[u * GROUP_SIZE], zeros);
        }
        EACH(u, UNROLL) EACH(k, PACK) totals[k] = absorb(totals[k], a[u].at[k], b[u].at[k]);
    }
    const int ends = GROUP == 0 ? head + (int)(n & (PACK - 1)) : 0;
    _Pragma("unroll 1") for (int i = ITEM; i < ends; i += GROUP_SIZE) {
        const Index at = i - head + (i < head ? 0 : packs * PACK);
        totals[0] = absorb(totals[0], x[at], SECOND(y[at], 0));
    }
    EACH(k, PACK - 1) totals[0] = plus(totals[0], totals[k + 1]);
    return totals[0];
}
#else
/* x and y point at the first element visited, and the increments count reals. */
FUNCTION Total sum_share(Index n, GLOBAL const Real *x, Index incx, GLOBAL const Real *y,
                         Index incy) {
    enum { LOADS = UNROLL * PACK / WIDTH };
    const Share share = share_of(n, LOADS);
    Total total = nothing();
    _Pragma("unroll 1") for (Index i = share.first; i < share.end; i += share.step) {
        const int inside = places(share, i, LOADS);
        /* Opaque to the compiler, which would otherwise set up a 64-bit counter for every load. */
        const Index start = i & ~((Bits64)1 << 63);
        GLOBAL const Real *xs = x + start * incx, *ys = y + start * incy;
        Real a[LOADS][WIDTH], b[LOADS];
        EACH(u, LOADS) {
            EACH(w, WIDTH) a[u][w] = u < inside ? xs[w] : 0;
            b[u] = SECOND(u < inside ? *ys : 0, 0);
            xs += GROUP_SIZE * incx, ys += GROUP_SIZE * incy;
        }
        Total batch = nothing();
        EACH(u, LOADS) EACH(w, WIDTH) batch = absorb(batch, a[u][w], b[u]);
        total = plus(total, batch);
    }
    return total;
}
#endif

/* ---- Combining the shares ---- */

FUNCTION Total sum_team(Total total) {
    _Pragma("unroll") for (int mask = LANES / 2; mask > 0; mask /= 2) {
        EACH(p, PARTS) total.part[p] += SWAP_LANES(total.part[p], mask);
    }
    return total;
}

FUNCTION void add_into(GLOBAL Result *result, Result value) {
#if defined(ATOMIC_ADD)
    /* The hardware's float add flushes subnormals, which only an addend this small would show. */
    if (RESULT_BYTES == 8 || !(fabs(value) < 0x1p-100f)) {
        ATOMIC_ADD(result, value);
        return;
    }
#endif
    ResultCast seen, expected, sum;
    seen.bits = 0;
    do {
        expected = seen;
        sum.value = expected.value + value;
        seen.bits = ATOMIC_CAS((GLOBAL ResultBits *)result, expected.bits, sum.bits);
    } while (seen.bits != expected.bits);
}

/* A slot holds its sum's complemented bits, and zero while empty. Value and "ready" thus arrive in
 * one atomic word, and nothing has to be ordered by a fence. */
FUNCTION void publish(GLOBAL Slot *slot, Total total) {
    EACH(p, PARTS) {
        SumCast sum;
        sum.value = total.part[p];
        ATOMIC_STORE(slot + p, ~sum.bits ? ~sum.bits : (Slot)1); /* one NaN stands in for another */
    }
}

/* Waits for each slot, adds them in a fixed order and leaves them empty for the next launch. */
FUNCTION Total collect(GLOBAL Slot *slots, unsigned count, unsigned lane) {
    Total total = nothing();
    _Pragma("unroll 1") for (unsigned done = 0; done < count; done += GATHER * LANES) {
        const unsigned first = done + lane;
        Slot seen[GATHER][PARTS];
        bool ready;
        do { /* Lanes past the end reread the last slot: guarded loads would go one by one. */
            EACH(g, GATHER) EACH(p, PARTS) {
                seen[g][p] = ATOMIC_LOAD(slots + min(first + g * LANES, count - 1) * PARTS + p);
            }
            ready = true;
            EACH(g, GATHER) EACH(p, PARTS) ready &= seen[g][p] != 0;
        } while (!ALL_LANES(ready)); /* A team that splits up here shuffles slowly afterwards. */
        EACH(g, GATHER) EACH(p, PARTS) {
            SumCast sum;
            sum.bits = ~seen[g][p];
            if (first + g * LANES < count) {
                total.part[p] += sum.value;
                ATOMIC_STORE(slots + (first + g * LANES) * PARTS + p, (Slot)0);
            }
        }
    }
    return sum_team(total);
}

/* `scratch` is a counter and then the slots: all zero before the launch and after it. */
KERNEL reduce(Index n, POINTER(x), Index incx, POINTER(y), Index incy, POINTER(result), int head,
              float addend, int accumulate, GLOBAL char *scratch) {
    GLOBAL const Real *x = (GLOBAL const Real *)ADDRESS(x), *y = (GLOBAL const Real *)ADDRESS(y);
    GLOBAL Result *result = (GLOBAL Result *)ADDRESS(result);
    GLOBAL unsigned *counter = (GLOBAL unsigned *)scratch;
    GLOBAL Slot *slots = (GLOBAL Slot *)(scratch + COUNTER_BYTES);

    /* A contributor is a work-group, or each of its teams when local memory is not used. */
    const unsigned lane = ITEM % LANES, team = ITEM / LANES;
    const unsigned contributor = LOCAL_MEMORY ? GROUP : GROUP * TEAMS + team;
    const unsigned contributors = LOCAL_MEMORY ? GROUPS : GROUPS * TEAMS;
#if !defined(NRM2) && SUM_BYTES == RESULT_BYTES
    const bool collected = contributors > 1 && !accumulate; /* else each adds into the result */
#else
    const bool collected = contributors > 1;
#endif

    AWAIT_PREDECESSOR();

    /* The last contributor to start will collect. Its ticket travels while the input loads, and
     * everyone it waits for is already running, so the wait ends however groups are scheduled. */
    unsigned ticket = 0;
    if (collected && (LOCAL_MEMORY ? ITEM : lane) == 0) ticket = ATOMIC_COUNT(counter, contributors - 1);

#if CONTIGUOUS
    Total total = sum_team(sum_share(n, head, x, y));
#else
    Total total = sum_team(sum_share(n, x, incx, y, incy));
#endif
#if LOCAL_MEMORY
    LOCAL Total teams[TEAMS];
    if (lane == 0) teams[team] = total;
    BARRIER();
    if (team != 0) return;
    EACH(t, TEAMS - 1) total = plus(total, teams[t + 1]);
#endif

    if (collected) {
        if (lane == 0) publish(slots + contributor * PARTS, total);
        if (FIRST_LANE(ticket) != contributors - 1) return;
        total = collect(slots, contributors, lane);
        if (lane == 0) ATOMIC_STORE(counter, 0u);
    }
    if (lane != 0) return;
    if (accumulate) add_into(result, finish(total, addend));
    else *result = finish(total, addend);
}

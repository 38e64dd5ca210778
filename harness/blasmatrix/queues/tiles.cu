// Fills operands from small tiles, and compares results with them. One source for CUDA and HIP.
// The kernels know no BLAS and do no floating-point arithmetic: they move and compare bits.

typedef long long Wide;
typedef unsigned long long Bits;

enum { PERIOD = 17, ABSENT = -1 };
enum { WRONG, INPUT_CHANGED, STRAY_WRITE, KINDS };

// One member of one operand, with the poison around it. A number is an element, or half of a
// complex one. `oracle/tiles.py` writes these.
struct Stretch {
    Wide start, count;    // Its first byte in the scratch, and how many numbers it has.
    Wide first;           // Elements before the operand.
    Wide pitch;           // Elements from one line to the next.
    Wide lines, length;   // The operand's lines, and the elements of each.
    Wide low, high;       // The diagonals that it holds.
    Wide width, shift;    // Bytes in a number, and 1 if an element has two.
    Wide sign;            // Whether numbers are a sign and a magnitude, as floats are.
    Wide poison;
    Wide tile_length;     // Elements in a line of its tiles. The next four are offsets in the arena.
    Wide given, diagonal; // What it holds before the call, and on its main diagonal.
    Wide least, most;     // The bounds of what it must hold afterwards, if it is an output.
    Wide bits;            // In a mask: how many bits of each line mean something. Otherwise 0.
    // For each kind of fault: how many numbers show it, and each half of the first, after its index.
    Bits found[KINDS][3];
};

struct Place {
    bool inside, on_diagonal;
    unsigned along, in_tile, in_diagonal;
};

__device__ inline Place locate(const Stretch &s, unsigned index) {
    unsigned shift = s.shift, pitch = s.pitch, part = index & shift;
    unsigned element = (index >> shift) - (unsigned)s.first;
    unsigned line = element / pitch, along = element - line * pitch;
    Wide diagonal = (Wide)along - line;
    Place place;
    place.inside = index >> shift >= (unsigned)s.first && line < (unsigned)s.lines &&
                   along < (unsigned)s.length && diagonal >= s.low && diagonal <= s.high;
    place.along = along;
    place.on_diagonal = along == line;
    place.in_tile = ((line % PERIOD * (unsigned)s.tile_length + along % PERIOD) << shift) + part;
    place.in_diagonal = (line % PERIOD << shift) + part;
    return place;
}

template <typename Number>
__device__ inline Number before(const Stretch &s, const char *arena, const Place &place) {
    if (!place.inside || s.given == ABSENT)
        return (Number)s.poison;
    if (place.on_diagonal && s.diagonal != ABSENT)
        return ((const Number *)(arena + s.diagonal))[place.in_diagonal];
    return ((const Number *)(arena + s.given))[place.in_tile];
}

// Integers in the order of the floats that they stand for. Both zeros are 0, and NaN is beyond all.
template <typename Number> __device__ inline Wide ordered(const Stretch &s, Number bits) {
    Number sign = (Number)1 << (8 * sizeof(Number) - 1);
    return s.sign && (bits & sign) ? -(Wide)(Number)(bits ^ sign) : (Wide)bits;
}

// The bits of an output's number that are compared.
template <typename Number> __device__ inline Number compared(const Stretch &s, const Place &place) {
    Wide left = s.bits - 8 * (Wide)place.along;
    return !s.bits || left >= 8 ? (Number)~0ull : left <= 0 ? 0 : (Number)((1 << left) - 1);
}

template <typename Number>
__device__ inline void fill_with(const Stretch s, const char *arena, char *scratch) {
    Number *numbers = (Number *)(scratch + s.start);
    unsigned step = gridDim.x * blockDim.x;
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < (unsigned)s.count; i += step)
        numbers[i] = before<Number>(s, arena, locate(s, i));
}

template <typename Number>
__device__ inline void compare_with(Stretch *stretch, const char *arena, const char *scratch) {
    const Stretch s = *stretch;
    const Number *numbers = (const Number *)(scratch + s.start);
    unsigned step = gridDim.x * blockDim.x, counts[KINDS] = {0, 0, 0};
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < (unsigned)s.count; i += step) {
        Place place = locate(s, i);
        Number actual = numbers[i];
        int kind = WRONG;
        if (place.inside && s.least != ABSENT) {
            Number bits = compared<Number>(s, place);
            Wide least = ordered<Number>(s, ((const Number *)(arena + s.least))[place.in_tile] & bits);
            Wide most = ordered<Number>(s, ((const Number *)(arena + s.most))[place.in_tile] & bits);
            Wide found = ordered<Number>(s, actual & bits);
            if (least <= found && found <= most)
                continue;
        } else if (actual == before<Number>(s, arena, place)) {
            continue;
        } else {
            kind = place.inside ? INPUT_CHANGED : STRAY_WRITE;
        }
        if (!counts[kind]++) {
            atomicMin(&stretch->found[kind][1], (Bits)i << 32 | (unsigned)actual);
            atomicMin(&stretch->found[kind][2], (Bits)i << 32 | (Bits)actual >> 32);
        }
    }
    for (int kind = 0; kind < KINDS; kind++)
        if (counts[kind])
            atomicAdd(&stretch->found[kind][0], (Bits)counts[kind]);
}

// Each row of the grid takes one stretch, counting from the arena's byte `at`.
extern "C" __global__ void fill(char *arena, char *scratch, Wide at) {
    const Stretch *s = (const Stretch *)(arena + at) + blockIdx.y;
    switch (s->width) {
    case 1: return fill_with<unsigned char>(*s, arena, scratch);
    case 2: return fill_with<unsigned short>(*s, arena, scratch);
    case 4: return fill_with<unsigned>(*s, arena, scratch);
    default: return fill_with<Bits>(*s, arena, scratch);
    }
}

extern "C" __global__ void compare(char *arena, char *scratch, Wide at) {
    Stretch *s = (Stretch *)(arena + at) + blockIdx.y;
    switch (s->width) {
    case 1: return compare_with<unsigned char>(s, arena, scratch);
    case 2: return compare_with<unsigned short>(s, arena, scratch);
    case 4: return compare_with<unsigned>(s, arena, scratch);
    default: return compare_with<Bits>(s, arena, scratch);
    }
}

// Copies one line for each row of the grid. The runtime's own copy takes no pitch past 2^31 bytes.
extern "C" __global__ void move(char *target, char *source, Wide size, Wide to, Wide from) {
    for (Wide i = blockIdx.x * blockDim.x + threadIdx.x; i < size; i += gridDim.x * blockDim.x)
        target[blockIdx.y * to + i] = source[blockIdx.y * from + i];
}

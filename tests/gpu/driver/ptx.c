/* Runs PTX, one thread after another. It knows the instructions that Ferry uses, and refuses others. */
#include "driver.h"

#include <math.h>

enum { MOST = 128, TID = 0, NTID, CTAID };
enum Code { ADD, SUB, MUL, MAD, DIV, AND, OR, XOR, SHL, SHR, MOV, CVT, SETP, SELP, LD, ST, BRA, RET, CODES };
static const char *const CODE_NAMES[] = {"add", "sub", "mul", "mad", "div", "and", "or", "xor", "shl",
                                         "shr", "mov", "cvt", "setp", "selp", "ld", "st", "bra", "ret"};
/* Sets of the outcomes less, equal and greater. An unordered pair has none. */
static const char *const TESTS[] = {"", "lt", "eq", "le", "gt", "ne", "ge"};

/* The kind is b, u, s or f. */
typedef struct { char kind; int bits; } Type;
typedef struct { enum Code code; Type type, from; int guard, test, is_wide, is_parameter, operand[4], offset; } Instruction;

/* Registers, parameters, labels and constants all have a slot. */
struct Kernel {
    char names[MOST][16];
    uint64_t initial[MOST];
    Instruction code[MOST];
    int slots, length, parameters, parameter[8];
};

static int slot(Kernel *kernel, const char *name, int declares) {
    for (int at = 0; at < kernel->slots; at++)
        if (!strcmp(kernel->names[at], name)) return at;
    if ((*name == '%' && !declares) || kernel->slots == MOST) REFUSE("no register %s", name);
    kernel->initial[kernel->slots] = *name == '%' ? 0xdeadbeefdeadbeef : strtoull(name, NULL, 0);
    snprintf(kernel->names[kernel->slots], sizeof *kernel->names, "%s", name);
    return kernel->slots++;
}

static void decode(Instruction *it, char *name) {
    char *rest, *part = strtok_r(name, ".", &rest);
    while (it->code < CODES && strcmp(part, CODE_NAMES[it->code])) it->code++;
    if (it->code == CODES) REFUSE("no instruction %s", part);
    while ((part = strtok_r(NULL, ".", &rest))) {
        Type type = {*part, atoi(part + 1)};
        if (!strcmp(part, "pred")) type = (Type){'b', 1};
        int test = 6;
        while (test && strcmp(part, TESTS[test])) test--;
        if (type.bits) *(it->type.bits ? &it->from : &it->type) = type;
        else if (test) it->test = test;
        else if (!strcmp(part, "wide")) it->is_wide = 1;
        else if (!strcmp(part, "param")) it->is_parameter = 1;
        else if (strcmp(part, "rn") && strcmp(part, "lo")) REFUSE("no modifier %s", part);
    }
}

Kernel *compile(const char *ptx) {
    Kernel *kernel = calloc(1, sizeof *kernel);
    char *text = strdup(ptx), *body = strchr(text, '{'), *rest, *words, *word;
    const char *const blank = " \n,()[]}";
    slot(kernel, "%tid.x", 1), slot(kernel, "%ntid.x", 1), slot(kernel, "%ctaid.x", 1);
    *body++ = 0;
    for (word = strtok_r(strchr(text, '('), blank, &words); word; word = strtok_r(NULL, blank, &words))
        if (*word != '.') kernel->parameter[kernel->parameters++] = slot(kernel, word, 1);
    for (char *statement = strtok_r(body, ";", &rest); statement; statement = strtok_r(NULL, ";", &rest)) {
        Instruction it = {.guard = -1};
        for (word = strtok_r(statement, blank, &words); word && strpbrk(word, ":@"); word = strtok_r(NULL, blank, &words))
            if (*word == '@') it.guard = slot(kernel, word + 1, 0);
            else *strchr(word, ':') = 0, kernel->initial[slot(kernel, word, 1)] = kernel->length;
        if (!word) continue;
        int declares = !strcmp(word, ".reg");
        if (!declares) decode(&it, word);
        for (int nth = 0; (word = strtok_r(NULL, blank, &words));) {
            char *plus = strchr(word, '+');
            if (plus) *plus = 0, it.offset = atoi(plus + 1);
            if (declares) slot(kernel, word, 1);
            else it.operand[nth++] = slot(kernel, word, 0);
        }
        if (!declares) kernel->code[kernel->length++] = it;
    }
    free(text);
    return kernel;
}

int parameters_of(const Kernel *kernel) { return kernel->parameters; }

typedef union { uint64_t bits; float single; double wide; } Value;

static inline uint64_t extended(uint64_t value, Type type) {
    int spare = 64 - type.bits;
    return type.kind == 's' ? (uint64_t)((int64_t)(value << spare) >> spare) : value << spare >> spare;
}

static inline double real_of(uint64_t bits, Type type) {
    if (type.bits > 16) return type.bits == 32 ? (Value){bits}.single : (Value){bits}.wide;
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent ? ldexp(fraction + 1024, exponent - 25) : ldexp(fraction, -24);
    return copysign(exponent < 31 ? size : fraction ? NAN : INFINITY, bits >> 15 & 1 ? -1 : 1);
}

/* A double holds the sum or product of two floats closely enough that rounding twice does no harm. */
static inline uint64_t bits_of(double real, Type type) {
    if (type.bits == 64) return (Value){.wide = real}.bits;
    uint32_t single = (Value){.single = real}.bits;
    if (type.bits == 32) return single;
    if (isnan(real)) return 0x7fff;
    double size = fmin(fabs(real), 65536);
    int exponent = size < 0x1p-14 ? -14 : ilogb(size);
    return single >> 31 << 15 | (((exponent + 14) << 10) + (int)rint(ldexp(size, 10 - exponent)));
}

static void run_thread(const Kernel *kernel, uint64_t *slots) {
    for (const Instruction *next = kernel->code;;) {
        const Instruction *it = next++;
        if (it->guard >= 0 && !slots[it->guard]) continue;
        Type type = it->type;
        uint64_t *out = &slots[it->operand[0]], first = slots[it->operand[1]], third = slots[it->operand[3]];
        uint64_t a = type.bits ? extended(first, type) : 0, b = type.bits ? extended(slots[it->operand[2]], type) : 0;
        int is_real = type.kind == 'f';
        double x = is_real ? real_of(a, type) : 0, y = is_real ? real_of(b, type) : 0;
        switch (it->code) {
        case ADD: *out = is_real ? bits_of(x + y, type) : a + b; break;
        case SUB: *out = is_real ? bits_of(x - y, type) : a - b; break;
        case MUL: *out = is_real ? bits_of(x * y, type) : a * b; break;
        case MAD: *out = a * b + third; break;
        case DIV: *out = type.kind == 's' ? (uint64_t)((int64_t)a / (int64_t)b) : a / b; break;
        case AND: *out = a & b; break;
        case OR: *out = a | b; break;
        case XOR: *out = a ^ b; break;
        case SHL: *out = a << b; break;
        case SHR: *out = type.kind == 's' ? (uint64_t)((int64_t)a >> b) : a >> b; break;
        case MOV: *out = a; break;
        case SELP: *out = third ? a : b; break;
        case CVT: *out = it->from.kind == 'f' ? bits_of(real_of(first, it->from), type) : extended(first, it->from); break;
        case SETP: {
            int is_less = is_real ? x < y : type.kind == 's' ? (int64_t)a < (int64_t)b : a < b;
            *out = !!(it->test & (is_less ? 1 : (is_real ? x == y : a == b) ? 2 : !is_real || x > y ? 4 : 0));
            break;
        }
        case LD:
            if (!it->is_parameter) memcpy(&first, reach(first + it->offset, type.bits / 8), type.bits / 8);
            *out = extended(first, type);
            break;
        case ST: memcpy(reach(*out + it->offset, type.bits / 8), &first, type.bits / 8); break;
        case BRA: next = kernel->code + *out; break;
        default: return;
        }
        if (it->code <= SHR && !it->is_wide) *out = extended(*out, (Type){'b', type.bits});
    }
}

/* Backwards, so that nothing comes to rely on an order. */
void run(const Kernel *kernel, unsigned blocks, unsigned threads, const uint64_t *arguments) {
    uint64_t slots[MOST];
    for (uint64_t index = (uint64_t)blocks * threads; index--;) {
        memcpy(slots, kernel->initial, kernel->slots * sizeof *slots);
        slots[TID] = index % threads, slots[NTID] = threads, slots[CTAID] = index / threads;
        for (int nth = 0; nth < kernel->parameters; nth++) slots[kernel->parameter[nth]] = arguments[nth];
        run_thread(kernel, slots);
    }
}

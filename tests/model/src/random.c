/* Seeded choices that are the same on every machine. The generator is SplitMix64. */
#include "case.h"

uint64_t random_bits(Random *random) {
    uint64_t bits = random->state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

Random random_from(uint64_t first, uint64_t second) {
    Random mixed = {random_bits(&(Random){first}) ^ second};
    return (Random){random_bits(&mixed)};
}

long draw(Random *random, long below) { return random_bits(random) % below; }

long between(Random *random, long least, long most) { return least + draw(random, most - least + 1); }

bool one_in(Random *random, long chances) { return draw(random, chances) == 0; }

long draw_divisor(Random *random, long of) {
    long chosen = 1;
    for (long divisor = 1, seen = 0; divisor * divisor <= of; divisor++)
        if (of % divisor == 0 && one_in(random, ++seen)) chosen = one_in(random, 2) ? divisor : of / divisor;
    return chosen;
}

void shuffle(Random *random, int *order, int length) {
    for (int last = length - 1; last > 0; last--) {
        int other = draw(random, last + 1), moved = order[other];
        order[other] = order[last];
        order[last] = moved;
    }
}

/* Random numbers that are the same on every machine. */
#pragma once

#include <stdint.h>

struct dice {
    uint64_t state;
};

/* From 0 up to but not including `sides`. */
static inline int roll(struct dice *dice, int sides)
{
    uint64_t bits = dice->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 31) * UINT64_C(0xd6e8feb86659fd93);
    return (int)((bits ^ bits >> 29) % (uint64_t)sides);
}

/* Dice of their own for one rank or one pair, which every rank can roll. */
static inline struct dice dice_for(struct dice dice, int one, int other)
{
    return (struct dice){dice.state * 1000003 + (uint64_t)one * 8191 + (uint64_t)other};
}

/* Colour for the word that gives a verdict, only where stdout is a terminal that wants it. */
#pragma once

/* The numbers are the terminal's. */
enum colour { COLOUR_BAD = 31, COLOUR_GOOD = 32, COLOUR_DOUBTFUL = 33 };

void colour_print(enum colour colour, const char *text);

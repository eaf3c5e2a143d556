/* A trace as it is to be shared. Reading it takes an inventory of the source, and leaves out what is to be
 * stripped. */
#pragma once

#include "format/archive/trace.h"
#include "tools/pack/inventory.h"

#define STRIPPED_TEXT "(stripped)"

struct screening {
    struct trace trace; /* first, so that a pointer to it is one to all */
    struct trace *source;
    struct inventory *inventory;

    /* The rest is for this folder's own files. */
    struct map aliases, alias_counts;
    ARRAY(char *) texts;
    call_taker *take;
    void *context;
};

/* Its trace can be read once, and has its definitions only after that. */
struct screening *screening_new(struct trace *source, struct inventory *inventory);
void screening_free(struct screening *screening);

/* What stands for a text: the stem and a number, the same for equal texts. Numbers give nothing away, where a
 * hash would confirm a guess. */
const char *screening_alias(struct screening *screening, const char *stem, const char *text);

/* The text, or its alias if the topic is stripped. */
const char *screening_pass(struct screening *screening, enum topic topic, const char *stem, const char *text);

/* Frees the text along with the screening. */
const char *screening_own(struct screening *screening, char *text);

/* screen_calls.c and screen_definitions.c */
void screen_call(struct screening *screening, struct call *call);
void screen_definitions(struct screening *screening);

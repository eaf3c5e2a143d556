/* What a fuzzer defines, and what it may use. */
#pragma once

#include "format/archive/trace.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Called for each stored trace, to give first inputs to fuzzer_add_seed. */
void fuzzer_make_seeds(struct trace *trace);

void fuzzer_add_seed(const void *bytes, size_t size);

/* To be freed. */
char *fuzzer_text(const uint8_t *data, size_t size);

/* A broken promise is a finding, like a crash. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzzer_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzzer_fail(const char *file, int line, const char *condition);

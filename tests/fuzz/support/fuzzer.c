/* `fuzz_NAME --seeds FOLDER TRACE...` writes first inputs. Any other command line is libFuzzer's. */
#include "tests/fuzz/support/fuzzer.h"

#include <inttypes.h>
#include <sanitizer/common_interface_defs.h>
#include <stdlib.h>

#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/hash.h"
#include "format/support/text.h"

static const char *seed_folder;

void fuzzer_add_seed(const void *bytes, size_t size)
{
    SCOPED char *path = text_format("%s/%016" PRIx64, seed_folder, hash_bytes(bytes, size));
    if (!file_replace(path, bytes, size))
        exit(error_report(EXIT_FAILED));
}

char *fuzzer_text(const uint8_t *data, size_t size)
{
    return memcpy(NEW_ARRAY(char, size + 1), data, size);
}

void fuzzer_fail(const char *file, int line, const char *condition)
{
    SCOPED char *summary = text_format("SUMMARY: %s:%d: does not hold: %s", file, line, condition);
    __sanitizer_report_error_summary(summary);
    abort();
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    error_command = "fuzzer";
    if (*argc < 3 || strcmp((*argv)[1], "--seeds") != 0)
        return 0;
    seed_folder = (*argv)[2];
    for (int i = 3; i < *argc; i++) {
        struct trace *trace = trace_open((*argv)[i]);
        if (!trace)
            exit(error_report(EXIT_BAD_INPUT));
        fuzzer_make_seeds(trace);
        trace_close(trace);
    }
    exit(EXIT_FINE);
}

#include "tools/export/perfetto.h"

#include "format/support/error.h"

bool export_perfetto(struct trace *trace, FILE *output)
{
    (void)trace, (void)output;
    return fail("not written yet");
}

/* A trace in the JSON that Perfetto and Chrome's trace viewer open. */
#pragma once

#include <stdio.h>

#include "format/archive/trace.h"

/* Writes each call as it is read, and holds only the messages in flight. */
bool export_perfetto(struct trace *trace, FILE *output);

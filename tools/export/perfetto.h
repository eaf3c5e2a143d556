/* A trace in the JSON that Perfetto and Chrome's trace viewer open. */
#pragma once

#include <stdio.h>

#include "format/archive/trace.h"

bool export_perfetto(struct trace *trace, FILE *output);

#pragma once

#define MPIREPLAY_VERSION "0.3.0"

/* Of journals and archives alike. docs/trace-format.md describes it. */
enum { FORMAT_VERSION = 3, OLDEST_FORMAT_VERSION = 1 };

/* Past these, a trace is refused. */
enum { MAX_RANKS = 1 << 22, MAX_THREADS = 1 << 12, MAX_CALL_DEPTH = 8 };

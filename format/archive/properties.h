/* The names of what a trace knows about each process. All values are text. */
#pragma once

#define PROPERTY_HOST "host"
#define PROPERTY_PROGRAM "program"
#define PROPERTY_LIBRARY "library"           /* its name and version, in one line */
#define PROPERTY_LIBRARY_PATH "library path" /* one line for each MPI library that was loaded */
#define PROPERTY_ABI "abi"
#define PROPERTY_MODULES "modules" /* the loaded libraries, one a line */
#define PROPERTY_TUNING "tuning"   /* NAME=value, one a line */
#define PROPERTY_TOOL "tool"       /* that made the trace, if it is another */
#define PROPERTY_LACKS "lacks"     /* and what it did not record */
#define PROPERTY_REDUCED "reduced" /* the failure that a reduced trace was made to keep */
#define PROPERTY_GIVEN_SETTINGS                                                                              \
    "given settings" /* like tuning, but only to be shown: those that it needed beside */
#define PROPERTY_CALLS "calls"
#define PROPERTY_CALLS_BEFORE "calls before" /* how many the trace lacks, at its beginning */
#define PROPERTY_SNAPSHOTS                                                                                   \
    "snapshots" /* one a line: its first event, the calls before it, and the steps after it */
#define PROPERTY_REBUILT "rebuilt"       /* how many calls stand for those before a cut */
#define PROPERTY_FINDINGS "findings"     /* how many notes a replay left */
#define PROPERTY_LAST_ALIVE "last alive" /* nanoseconds, on the clock of the events */
#define PROPERTY_CLOCK_OFFSET                                                                                \
    "clock offset"             /* to add to that and to the events' times, where nodes' clocks disagree */
#define PROPERTY_STACK "stack" /* one frame a line, innermost first */
#define PROPERTY_STACK_CALL "stack call" /* how many calls the rank had begun when that was taken */
#define PROPERTY_SIGNAL "signal"
#define PROPERTY_FAULT_ADDRESS "fault address"
#define PROPERTY_OUTLIVED                                                                                    \
    "outlived" /* a rank on the same machine that was gone when this one began to die                        \
                */
#define PROPERTY_EXIT_STATUS "exit status"
#define PROPERTY_ERROR "error"     /* the library's words for a fatal error */
#define PROPERTY_IN_CALL "in call" /* 1 if the thread that ended it was in MPI, and not in a callback */

#define PROPERTY_ENDING "ending"
#define ENDING_FINALIZED "finalized"
#define ENDING_RUNNING "running"
#define ENDING_KILLED "killed" /* gone without a word */
#define ENDING_SIGNAL "signal"
#define ENDING_EXIT "exit"
#define ENDING_ABORT "abort"           /* the library asked the launcher to end the job */
#define ENDING_STUCK "stuck"           /* a replay's supervisor ended it for making no progress */
#define ENDING_INCOMPLETE "incomplete" /* the rank ran on past the end of its record */
#define ENDING_MISSING "missing"       /* no journal */

/* Only in journals: the names of the functions that its numbers stand for, with spaces between. */
#define JOURNAL_FUNCTIONS "functions"

/* Only in summaries: when the call that started MPI began, and returned. */
#define SUMMARY_BEGAN "began"
#define SUMMARY_STARTED "started"

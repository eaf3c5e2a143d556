/* What an engine takes on trust from its plan, whatever the trace was. */
#pragma once

/* Ends the process if the plan breaks a promise. */
void plan_require_promises(const char *path);

/* The folder that a replay's files go in, with those that the application found made up. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Makes a folder of its own inside `parent`, if the plan has files. It is removed when the process exits. */
bool scratch_prepare(const char *plan_path, const char *parent, char **folder);

/* Puts the files back as they were, for another run. */
bool scratch_refill(const char *plan_path, const char *folder);
void scratch_remove(void);

/* To be freed. */
char *scratch_file_path(const char *folder, int64_t number);

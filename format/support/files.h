/* File operations that either succeed whole or set an error naming the file. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool file_exists(const char *path);
bool file_is_folder(const char *path);

bool file_write_at(int descriptor, const void *bytes, size_t size, uint64_t offset);

/* Returns the contents followed by a NUL, for the caller to free. `size` may be NULL. */
char *file_read(const char *path, size_t *size);

/* Others see the old file or the whole new one. */
bool file_replace(const char *path, const void *bytes, size_t size);
bool file_move(const char *from, const char *to);

/* Counts one more visitor in a file shared between processes, and returns how many there have been. */
int64_t file_tally(const char *path);

/* Waits for an exclusive lock on a file, creating it. Closing the descriptor unlocks. -1 on failure. */
int file_lock(const char *path);

/* Creates a folder and its parents. */
bool folder_create(const char *path);

/* Creates a private folder under TMPDIR, and returns its path for the caller to free. */
char *folder_create_temporary(const char *name);

/* Removes a folder with all that it holds, following no links. */
void folder_remove(const char *path);

/* The path of a file installed along with the running command, relative to its prefix. To be freed. */
char *file_installed(const char *relative_path);

/* Finds a program as a shell would. To be freed. */
char *file_find_program(const char *name);

/* Raises the limit on open files as far as it goes, if it is below this. Returns the limit. */
uint64_t files_allow_open(uint64_t needed);

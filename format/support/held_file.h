/* A file that stays open inside an application, which may close any descriptor and give its number to a file
 * of its own. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct file_identity {
    uint64_t device, inode;
};

/* Zeroes if it is not open. Like descriptor_leads_to, it is safe in a signal handler. */
struct file_identity descriptor_identity(int descriptor);
bool descriptor_leads_to(int descriptor, struct file_identity identity);

/* Gives it a number that the application is unlikely to reach, if there is one. */
int descriptor_move_aside(int descriptor);

struct held_file;

/* The file must not exist yet. NULL with errno, and no message. */
struct held_file *held_file_create(const char *path);
void held_file_close(struct held_file *file);

/* Takes a lock for as long as the file is held, where the file system has locks. */
void held_file_lock(struct held_file *file);
bool held_file_move(struct held_file *file, const char *to);

/* For use at once. Opens the file again if need be; -1 with errno if it cannot. Safe in a signal handler. */
int held_file_descriptor(struct held_file *file);

/* Fails rather than raise SIGXFSZ. */
bool held_file_write(struct held_file *file, const void *bytes, size_t size, uint64_t offset);

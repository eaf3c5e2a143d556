/* A report as a file. Its first line is a comment with a hash of the rest, by which we know a report that
 * nobody has edited: the only kind of file that we replace. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

typedef void document_writer(FILE *to, const json_t *facts);
document_writer html_write, markdown_write;

/* Fails if something is at the path that would be lost. */
bool document_may_go_to(const char *path);

bool document_save(const char *path, document_writer *write, const json_t *facts);

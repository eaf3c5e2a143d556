/* What stands around a program's statements: its first comment, the helpers that they use, and main. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/support/text.h"
#include "format/version.h"
#include "replayer/layout.h"
#include "tools/export/program.h"

static const struct helper {
    const char *name, *text;
} helpers[] = {
#define HELPER(name, text) {name, text},
#include "tools/export/helpers.def"
};

/* Text from the trace can neither end the comment nor continue its line. */
static void print_comment_lines(FILE *output, const char *label, const char *text)
{
    SCOPED char *lines = text_copy(text);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n")) && *line; label = "") {
        fprintf(output, " * %-10s", label);
        for (const char *letter = text_make_printable(line); *letter; letter++) {
            bool pairs_up = (*letter == '*' && letter[1] == '/') || (*letter == '/' && letter[1] == '*') ||
                            (*letter == '?' && letter[1] == '?');
            fprintf(output, "%c%s", *letter == '\\' ? '/' : *letter, pairs_up || *letter == '\\' ? " " : "");
        }
        fputc('\n', output);
    }
}

static void print_comment(const struct program *program, const char *name, FILE *output)
{
    const struct trace *trace = program->trace;
    const struct failure *failure =
        program->recorded->failures.count ? program->recorded->failures.items : NULL;
    const char *reduced = trace_any_property(trace, PROPERTY_REDUCED);
    SCOPED char *recorded =
        failure ? text_format("%s: %s", verdict_name(failure->verdict), failure->headline) : NULL;
    struct layout layout;
    layout_of_trace(&layout, trace);
    SCOPED char *layout_text = layout_name(&layout), *settings = NULL;
    SCOPED char *nodes = text_format("%s: %s", layout.nodes == 1 ? "one node" : "several nodes", layout_text);
    layout_release(&layout);
    text_append(&settings, "%s%s", trace_any_property(trace, PROPERTY_TUNING),
                trace_any_property(trace, PROPERTY_GIVEN_SETTINGS));
    SCOPED char *command = text_format("mpicc -O2 %s -o repro && mpiexec -n %d ./repro", name, trace->ranks);
    fputs("/* The MPI calls of a trace, exported by mpireplay " MPIREPLAY_VERSION
          ". The data is made up, and the results are\n"
          " * checked against the MPI standard: a rank that gets a wrong one says WRONG, and exits with 1.\n "
          "*\n",
          output);
    print_comment_lines(output, "Failure:", *reduced ? reduced : recorded ? recorded : "");
    print_comment_lines(output, "Library:", trace_any_property(trace, PROPERTY_LIBRARY));
    print_comment_lines(output, "Layout:", nodes);
    print_comment_lines(output, "Settings:", *settings ? settings : "none");
    print_comment_lines(output, "Command:", command);
    fputs(" */\n", output);
}

static bool is_part_of_name(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

/* Whether code has the word outside its strings and comments. */
static bool names(const char *code, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = code; at && *at; at += at != NULL) {
        if (*at == '"')
            at = strchr(at + 1, '"');
        else if (*at == '/' && at[1] == '*')
            at = strstr(at, "*/");
        else if (*at == *word && strncmp(at, word, length) == 0 && !is_part_of_name(at[length]) &&
                 (at == code || !is_part_of_name(at[-1])))
            return true;
    }
    return false;
}

static char *choose_helpers(const char *body)
{
    char *chosen = text_copy("");
    for (size_t i = LENGTH_OF(helpers); i-- > 0;) {
        if (names(chosen, helpers[i].name) || names(body, helpers[i].name)) {
            SCOPED char *later = chosen;
            chosen = text_format("%s%s", helpers[i].text, later);
        }
    }
    return chosen;
}

static void print_start(const struct program *program, const char *body, FILE *output)
{
    fputs("\nint main(void)\n{\n", output);
    for (size_t i = 0; i < program->buffers.count; i++) {
        const struct variable *buffer = &program->buffers.items[i];
        SCOPED char *name = text_format("buffer%zu", i + 1);
        if (names(body, name))
            fprintf(output,
                    buffer->has_hole ? "    char *%s = aligned_alloc(4096, %" PRId64 ");\n"
                                     : "    char *%s = calloc(1, %" PRId64 ");\n",
                    name, buffer->has_hole ? (buffer->bytes + 4095) & -4096 : buffer->bytes);
    }
    if (program->thread_level < 0 && program->thread_level >= -CONSTANT_COUNT)
        fprintf(output, "    MPI_Init_thread(NULL, NULL, %s, &(int){0});\n",
                constant_table[-1 - program->thread_level].name);
    else
        fputs("    MPI_Init(NULL, NULL);\n", output);
    fprintf(output,
            "    MPI_Comm_rank(MPI_COMM_WORLD, &rank);\n"
            "    MPI_Comm_size(MPI_COMM_WORLD, &ranks);\n"
            "    if (ranks != %d)\n"
            "        return fprintf(stderr, \"run this on %d rank%s\\n\"), MPI_Finalize(), 2;\n\n",
            program->trace->ranks, program->trace->ranks, text_plural(program->trace->ranks));
}

void frame_print(const struct program *program, const char *name, const char *body, FILE *output)
{
    SCOPED char *chosen = choose_helpers(body);
    int64_t files = plan_header(&program->plan)->file_count;
    print_comment(program, name, output);
    fputs("#include <mpi.h>\n#include <stdio.h>\n#include <stdlib.h>\n", output);
    fputs(files ? "#include <fcntl.h>\n#include <unistd.h>\n" : "", output);
    fputs(names(chosen, "mprotect") ? "#include <sys/mman.h>\n" : "", output);
    fputs("\nstatic int rank, ranks, wrong;\n", output);
    print_handle_declarations(program, output);
    if (names(chosen, "STATUSES"))
        fprintf(output, "enum { STATUSES = %" PRId64 " };\n", MAX(1, program->most_statuses));
    if (names(chosen, "WINDOWS"))
        fprintf(output, "enum { WINDOWS = %" PRId64 " };\n", MAX(1, program->most_handles[KIND_WIN]));
    fputs(chosen, output);
    print_start(program, body, output);
    fprintf(output, "%s\n    MPI_Finalize();\n", body);
    for (int64_t number = 0; number < files; number++)
        fprintf(output, "    unlink(file_name(%" PRId64 "));\n", number);
    fputs("    return wrong != 0;\n}\n", output);
}

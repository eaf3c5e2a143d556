/* A bug report, which answers what Open MPI and MPICH ask of one. Text from the trace goes only into code
 * spans and fenced blocks, where no markup is read. */
#include <string.h>

#include "format/support/memory.h"
#include "format/support/text.h"
#include "tools/report/document.h"

#define FILL_IN "**FILL IN:** "

enum { STACKS_SHOWN = 3, NODES_SHOWN = 8, FINDINGS_SHOWN = 10 };

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static int64_t number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static bool says(const json_t *object, const char *key, const char *text)
{
    return strcmp(text_at(object, key), text) == 0;
}

/* A run of backticks that nothing in the text can close. */
static void put_fence(FILE *to, const char *text, size_t length)
{
    for (const char *at = text; (at = strchr(at, '`')); at += strspn(at, "`"))
        length = MAX(length, strspn(at, "`") + 1);
    while (length--)
        fputc('`', to);
}

static void put_span(FILE *to, const char *before, const char *text, const char *after)
{
    const char *padding = strchr(text, '`') ? " " : "";
    fputs(before, to);
    put_fence(to, text, 1);
    fprintf(to, "%s%s%s", padding, *text ? text : "unknown", padding);
    put_fence(to, text, 1);
    fputs(after, to);
}

/* `text` is whole lines. */
static void put_block(FILE *to, const char *language, const char *text)
{
    put_fence(to, text, 3);
    fprintf(to, "%s\n%s", language, text);
    put_fence(to, text, 3);
    fputs("\n\n", to);
}

static void put_list_item(FILE *to, const char *label, const json_t *texts, const char *if_none)
{
    fprintf(to, "- %s: %s", label, json_array_size(texts) ? "" : if_none);
    for (size_t i = 0; i < json_array_size(texts); i++)
        put_span(to, i ? ", " : "", json_string_value(json_array_get(texts, i)), "");
    fputc('\n', to);
}

static void put_title(FILE *to, const json_t *failure, const json_t *run)
{
    const char *what = !failure                                ? "No failure recorded"
                       : says(failure, "kind", "crash")        ? "Crash"
                       : says(failure, "kind", "hang")         ? "Hang"
                       : says(failure, "kind", "wrong-answer") ? "Wrong answer"
                                                               : "Job stopped";
    fprintf(to, "# %s", what);
    if (*text_at(failure, "call"))
        put_span(to, " in ", text_at(failure, "call"), "");
    fprintf(to, " on %s rank%s\n\n", text_number(number_at(run, "ranks")).text,
            text_plural(number_at(run, "ranks")));
    fputs("<!-- Before you post this, answer each FILL IN, and look over the paths and host names. -->\n\n",
          to);
    if (says(failure, "blame", "application"))
        fputs("> The trace puts the fault in the application, so this may not be one for the library's "
              "maintainers.\n\n",
              to);
}

static void put_library(FILE *to, const json_t *run)
{
    put_span(to, "## Background information\n\n### Library and version\n\n", text_at(run, "library"), "\n\n");
    fputs("### How it was installed\n\n", to);
    put_list_item(to, "Loaded from", json_object_get(run, "libraryPaths"), "not recorded");
    fputs("- " FILL_IN
          "whether it is a distribution's package, or was built from a tarball or a git clone, and "
          "with which configure options\n",
          to);
    if (says(run, "implementation", "Open MPI"))
        fputs("- " FILL_IN "for a git clone, the commit and what `git submodule status` prints\n\n", to);
    else
        fputs("- " FILL_IN "what `mpiexec -info` prints, and `mpichversion` if you have it\n\n", to);
}

static void put_system(FILE *to, const json_t *run)
{
    fputs("### System\n\n"
          "- Operating system and version: " FILL_IN "see `/etc/os-release` and `uname -r`\n"
          "- Hardware: " FILL_IN "see `lscpu`\n"
          "- Network: " FILL_IN "such as shared memory alone, Ethernet or InfiniBand\n",
          to);
    put_list_item(to, "Transport libraries loaded, though perhaps not used",
                  json_object_get(run, "transports"), "none recorded");
    put_list_item(to, "Tuning variables", json_object_get(run, "tuning"), "none recorded");
    int64_t node_count = number_at(run, "nodeCount");
    fprintf(to, "- Layout: `%s`, on %s node%s\n", text_at(run, "layout"), text_number(node_count).text,
            text_plural(node_count));
    const json_t *nodes = json_object_get(run, "nodes");
    for (size_t i = 0; i < MIN(json_array_size(nodes), NODES_SHOWN); i++) {
        put_span(to, "  - ", text_at(json_array_get(nodes, i), "name"), ": ");
        fprintf(to, "%s\n", text_at(json_array_get(nodes, i), "ranks"));
    }
    if (node_count > NODES_SHOWN)
        fprintf(to, "  - and %s more\n", text_number(node_count - NODES_SHOWN).text);
    fputc('\n', to);
}

static void put_problems(FILE *to, const json_t *problems)
{
    for (size_t i = 0; i < MIN(json_array_size(problems), FINDINGS_SHOWN); i++) {
        const json_t *problem = json_array_get(problems, i), *details = json_object_get(problem, "details");
        SCOPED char *text =
            text_format("%s: %s (%s)\n", text_at(problem, "kind"), text_at(problem, "headline"),
                        says(problem, "blame", "unknown") ? "fault unknown" : text_at(problem, "blame"));
        for (size_t line = 0; line < json_array_size(details); line++)
            text_append(&text, "%s\n", json_string_value(json_array_get(details, line)));
        put_block(to, "text", text);
    }
}

static void put_stacks(FILE *to, const json_t *stacks)
{
    for (size_t i = 0; i < MIN(json_array_size(stacks), STACKS_SHOWN); i++) {
        const json_t *stack = json_array_get(stacks, i), *frames = json_object_get(stack, "frames");
        SCOPED char *text = text_copy("");
        for (size_t at = 0; at < json_array_size(frames); at++) {
            const json_t *frame = json_array_get(frames, at);
            text_append(&text, "%s%s%s\n", text_at(frame, "function"),
                        *text_at(frame, "function") ? "  " : "", text_at(frame, "where"));
        }
        fprintf(to, "<details><summary>Stack of %s</summary>\n\n", text_at(stack, "ranks"));
        put_block(to, "text", text);
        fputs("</details>\n\n", to);
    }
}

static void put_what_happens(FILE *to, const json_t *facts, const json_t *run)
{
    const json_t *failures = json_object_get(facts, "failures"),
                 *findings = json_object_get(facts, "findings"), *shown = json_object_get(findings, "shown");
    fputs("## Details of the problem\n\n### What happens\n\n", to);
    if (json_is_true(json_object_get(facts, "replay")))
        fputs("A replay, with none of the application's code,", to);
    else
        put_span(to, "The program ", text_at(run, "program"), "");
    fprintf(to, " made %s MPI calls in %.3f s%s.\n\n", text_number(number_at(run, "calls")).text,
            json_real_value(json_object_get(run, "seconds")),
            json_is_true(json_object_get(facts, "running")) ? ", and was still running" : "");
    if (*text_at(run, "cut"))
        fprintf(to, "That is %s.\n\n", text_at(run, "cut"));
    put_problems(to, failures);
    if (!json_array_size(failures))
        fputs("The trace shows no failure. " FILL_IN
              "what went wrong. A replay also checks reductions, which a "
              "recording cannot.\n\n",
              to);
    put_stacks(to, json_object_get(json_object_get(facts, "stacks"), "shown"));
    int64_t count = (int64_t)json_array_size(shown) + number_at(findings, "more");
    if (count)
        fprintf(to, "### Other findings\n\n");
    put_problems(to, shown);
    if (count > FINDINGS_SHOWN)
        fprintf(to, "`mpitrace check --json` lists %s more.\n\n", text_number(count - FINDINGS_SHOWN).text);
}

static void put_expectation(FILE *to, const json_t *failure)
{
    const char *expected = FILL_IN "what you expected instead.";
    if (*text_at(failure, "call") && !says(failure, "blame", "application") &&
        !says(failure, "kind", "stopped"))
        expected = says(failure, "kind", "hang") ? "The calls complete."
                   : says(failure, "kind", "crash")
                       ? "The call returns without an error."
                       : "The call gives the result that the MPI standard defines.";
    fprintf(to, "### What should happen\n\n%s\n\n", expected);
}

/* The name as one word of a shell's, which no command takes for an option. */
static char *shell_word(const char *name)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/";
    const char *quote = name[strspn(name, plain)] ? "'" : "";
    char *word = text_format("%s%s", quote, *name == '-' ? "./" : "");
    for (const char *at = name; *at; at++)
        text_append(&word, *at == '\'' ? "'\\''" : "%c", *at);
    text_append(&word, "%s", quote);
    return word;
}

static void put_steps(FILE *to, const json_t *facts, const json_t *failure)
{
    SCOPED char *trace = json_is_true(json_object_get(facts, "replay")) ? text_copy("RECORDING")
                                                                        : shell_word(text_at(facts, "name"));
    fputs("### How to reproduce it\n\n"
          "- " FILL_IN "the `mpiexec` or `srun` command of the job, and its host file if it had one\n"
          "- " FILL_IN "how often it fails, and any versions on which it does not\n\n",
          to);
    if (says(failure, "kind", "crash") && !*text_at(failure, "call"))
        fputs("The crash is outside any MPI call, so a replay may well end cleanly.\n\n", to);
    fprintf(to,
            "The run was recorded with mpireplay %s. A replay makes the same MPI calls without the "
            "application, on "
            "the library whose `mpiexec` is on the path, and exits with 1 if it fails.%s\n\n",
            text_at(facts, "version"),
            json_is_true(json_object_get(facts, "replay")) ? " `RECORDING` is the trace that was replayed."
                                                           : "");
    SCOPED char *replay = text_format("mpireplay %s\n", trace);
    put_block(to, "shell", replay);
    fputs("These make the trace into one file, which `mpireplay` takes as it is, and into a small C "
          "program:\n\n",
          to);
    SCOPED char *attach = text_format("mpitrace pack %s\nmpitrace reduce %s -o small\n"
                                      "mpitrace export small -o reproducer.c\n",
                                      trace, trace);
    put_block(to, "shell", attach);
    fputs(FILL_IN "attach the packed trace and `reproducer.c`.\n", to);
}

void markdown_write(FILE *to, const json_t *facts)
{
    const json_t *run = json_object_get(facts, "run"),
                 *failure = json_array_get(json_object_get(facts, "failures"), 0);
    put_title(to, failure, run);
    put_library(to, run);
    put_system(to, run);
    put_what_happens(to, facts, run);
    put_expectation(to, failure);
    put_steps(to, facts, failure);
}

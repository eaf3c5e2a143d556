#include "tools/diff/circumstances.h"

#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/support/text.h"
#include "replayer/layout.h"

static char *printable(const char *text)
{
    return text ? text_make_printable(text_copy(text)) : NULL;
}

static void add(circumstance_list *list, const char *name, const char *one, const char *other)
{
    if (one && other ? strcmp(one, other) != 0 : one != other)
        *array_push(list) = (struct circumstance){printable(name), {printable(one), printable(other)}};
}

static void add_property(circumstance_list *list, const struct run runs[2], const char *name)
{
    add(list, name, trace_any_property(runs[0].trace, name), trace_any_property(runs[1].trace, name));
}

static void add_layout(circumstance_list *list, const struct run runs[2])
{
    struct layout one, other;
    layout_of_trace(&one, runs[0].trace);
    layout_of_trace(&other, runs[1].trace);
    SCOPED char *one_name = layout_brief_name(&one), *other_name = layout_brief_name(&other);
    if (!layout_equals(&one, &other))
        *array_push(list) =
            (struct circumstance){text_copy("layout"), {printable(one_name), printable(other_name)}};
    layout_release(&one);
    layout_release(&other);
}

/* NULL if the variable is not set. To be freed. */
static char *setting_of(const struct run *run, const char *name)
{
    SCOPED char *lines = text_copy(trace_any_property(run->trace, PROPERTY_TUNING));
    for (char *rest = lines, *line; (line = strtok_r(rest, "\n", &rest));)
        if (strcmp(strsep(&line, "="), name) == 0)
            return text_copy(line ? line : "");
    return NULL;
}

static void add_settings(circumstance_list *list, const struct run runs[2], int run)
{
    SCOPED char *lines = text_copy(trace_any_property(runs[run].trace, PROPERTY_TUNING));
    for (char *rest = lines, *line; (line = strtok_r(rest, "\n", &rest));) {
        const char *name = strsep(&line, "=");
        SCOPED char *one = setting_of(&runs[0], name), *other = setting_of(&runs[1], name);
        if (!run || !one)
            add(list, name, one, other);
    }
}

/* Only with one MPI library: two bring in dozens of their own. */
static char *modules_only_in(const struct run runs[2], int run)
{
    SCOPED char *own = text_copy(trace_any_property(runs[run].trace, PROPERTY_MODULES));
    SCOPED char *others = text_format("\n%s\n", trace_any_property(runs[!run].trace, PROPERTY_MODULES));
    char *names = NULL;
    for (char *rest = own, *line; (line = strtok_r(rest, "\n", &rest));) {
        SCOPED char *whole_line = text_format("\n%s\n", line);
        if (!strstr(others, whole_line))
            text_append(&names, "%s%s", names ? " " : "", line);
    }
    return names ? names : text_copy("nothing else");
}

circumstance_list circumstances_compare(const struct run runs[2])
{
    circumstance_list list = {0};
    add_property(&list, runs, PROPERTY_LIBRARY);
    if (!list.count) {
        SCOPED char *one = modules_only_in(runs, 0), *other = modules_only_in(runs, 1);
        add(&list, "loaded", one, other);
    }
    add_property(&list, runs, PROPERTY_PROGRAM);
    add_layout(&list, runs);
    add_settings(&list, runs, 0);
    add_settings(&list, runs, 1);
    return list;
}

void circumstances_release(circumstance_list *list)
{
    array_each (circumstance, list) {
        free(circumstance->name);
        free(circumstance->values[0]);
        free(circumstance->values[1]);
    }
    free(list->items);
}

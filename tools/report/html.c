/* The page: the sources in page/, which the build has joined, with the facts put in as data. */
#include <string.h>

#include "tools/report/document.h"

#define PLACE_OF_FACTS "\"the facts go here\""

__asm__(".pushsection .rodata\n"
        "report_page: .incbin \"report-page.html\"\n"
        ".byte 0\n"
        ".popsection");
extern const char report_page[] __attribute__((visibility("hidden")));

/* Only a "<" can end a script element early. JSON has it only in strings, where an escape means the same. */
static int put_escaped(const char *json, size_t size, void *to)
{
    for (size_t i = 0; i < size; i++) {
        if (json[i] == '<')
            fputs("\\u003c", to);
        else
            fputc_unlocked(json[i], to);
    }
    return 0;
}

void html_write(FILE *to, const json_t *facts)
{
    const char *place = strstr(report_page, PLACE_OF_FACTS);
    fwrite(report_page, 1, (size_t)(place - report_page), to);
    json_dump_callback(facts, put_escaped, to, JSON_COMPACT);
    fputs(place + strlen(PLACE_OF_FACTS), to);
}

#include "format/support/error.h"
#include "tools/verbs.h"

int verb_diff(int argc, char **argv)
{
    (void)argc;
    error_print("%s is not written yet", argv[0]);
    return EXIT_NOT_TRIED;
}

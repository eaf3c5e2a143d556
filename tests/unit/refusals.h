/* For tests that give libotf2 damaged files. */
#pragma once

/* libotf2 does not give back what it had taken for one that it refuses. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void)
{
    return "leak:otf2_archive_open\nleak:otf2_file_posix_open\n";
}

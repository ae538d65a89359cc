#include <criterion/parameterized.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/transcript.h"
#include "tests/support/wire.h"

/* Criterion copies parameters into the test's process, so they hold no pointer. */
struct transcript_run {
    char path[512];
    int threads;
};

ParameterizedTestParameters(transcripts, get_the_recorded_replies)
{
    static struct transcript_run runs[512];
    const char *names = getenv("SLOTD_CASES"), *threads = getenv("SLOTD_THREADS");
    int fewest = threads ? (int)strtol(threads, NULL, 10) : 1, most = threads ? fewest : 4;
    char pattern[PATH_MAX];
    size_t count = 0;
    glob_t files;

    snprintf(pattern, sizeof pattern, "%s/%s.cases", CASES_DIRECTORY, names ? names : "*");
    glob(pattern, GLOB_NOCHECK, NULL, &files); /* No match then fails as a missing file. */
    for (size_t i = 0; i < files.gl_pathc; i++) {
        for (int thread_count = MAX(fewest, 1); thread_count <= most; thread_count *= 2) {
            ASSERT(count < COUNT_OF(runs));
            snprintf(runs[count].path, sizeof runs[count].path, "%s", files.gl_pathv[i]);
            runs[count++].threads = thread_count;
        }
    }
    globfree(&files);
    return cr_make_param_array(struct transcript_run, runs, count);
}

ParameterizedTest(struct transcript_run *run, transcripts, get_the_recorded_replies, .fini = wire_clean_up)
{
    transcript_replay(run->path, run->threads);
}

#include "server/persist/log_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "net/clock.h"
#include "net/log.h"
#include "server/node.h"
#include "server/persist/journal.h"
#include "server/persist/snapshot.h"
#include "server/shard/errand.h"

static const char *directory_of(const struct log_folder *folder) { return folder->node->settings->appenddirname; }
static const char *stem_of(const struct log_folder *folder) { return folder->node->settings->appendfilename; }

struct path log_folder_path(const struct log_folder *folder, const char *name)
{
    return path_of("%s/%s", directory_of(folder), name);
}

static struct path manifest_name(const struct log_folder *folder) { return path_of("%s.manifest", stem_of(folder)); }

struct path log_folder_manifest_path(const struct log_folder *folder)
{
    return log_folder_path(folder, manifest_name(folder).text);
}

/* The next manifest is written here. While there is no manifest, the file also says that the files beside it belong to
 * a log that was never finished. */
static struct path draft_path(const struct log_folder *folder)
{
    return path_of_draft(log_folder_manifest_path(folder).text);
}

static void for_each_unlisted(const struct log_folder *folder, void (*visit)(const char *path))
{
    DIR *listing = opendir(directory_of(folder));

    if (!listing) return;
    for (const struct dirent *file; (file = readdir(listing));)
        if (is_part_name(file->d_name, stem_of(folder)) && !manifest_lists(&folder->manifest, file->d_name))
            visit(log_folder_path(folder, file->d_name).text);
    closedir(listing);
}

static void remove_file(const char *path)
{
    if (unlink(path)) log_line(LOG_WARNING, "Cannot remove %s: %m", path);
}

static void refuse_orphan(const char *path)
{
    log_fatal("%s belongs to a log whose manifest is missing. Restore the manifest, or move the file away", path);
}

void log_folder_open(struct log_folder *folder)
{
    struct path path = log_folder_manifest_path(folder);
    struct bytes text;
    int line_number;

    if (!file_map(path.text, &text)) {
        if (errno != ENOENT) log_fatal("Cannot read %s: %m", path.text);
        if (access(draft_path(folder).text, F_OK)) for_each_unlisted(folder, refuse_orphan);
        return;
    }
    const char *problem = manifest_parse(&folder->manifest, text, &line_number);
    if (problem) log_fatal("Cannot read %s, line %d: %s", path.text, line_number, problem);
    file_unmap(text);
}

/* Writes the manifest `parts`. Whether or not that works, the disk then has the old one or the new one. */
static int store(const struct log_folder *folder, const struct manifest *parts)
{
    struct buffer text = {0};

    manifest_format(parts, &text);
    int error = file_replace(log_folder_manifest_path(folder).text, buffer_bytes(&text)) ? 0 : errno;
    buffer_free(&text);
    return error;
}

int64_t log_folder_size(const struct log_folder *folder)
{
    return folder->closed_size + folder->node->journal->file_size;
}

static void measure(struct log_folder *folder)
{
    int64_t size = 0;
    struct stat status;

    for (size_t i = 0; i + 1 < folder->manifest.count; i++) {
        if (stat(log_folder_path(folder, folder->manifest.parts[i].name).text, &status)) continue;
        if (folder->manifest.parts[i].is_base) folder->base_size = status.st_size;
        size += status.st_size;
    }
    folder->closed_size = size;
}

/* The file that the journal is to go on in. */
struct increment {
    struct log_part part;
    int fd;
    int64_t size, position;
    bool is_taken;
};

static void switch_journal(struct call *call, void *context)
{
    struct increment *next = context;
    next->is_taken = journal_switch(call->node->journal, next->fd, next->size, &next->position);
}

static int create_increment(struct log_folder *folder, struct increment *next)
{
    next->part = manifest_next(&folder->manifest, stem_of(folder), false);
    next->fd = file_create(log_folder_path(folder, next->part.name).text);
    return next->fd < 0 ? errno : 0;
}

/* The part stays listed even if storing fails: it exists, and the manifest on disk may have it. */
static int list_increment(struct log_folder *folder, const struct increment *next)
{
    manifest_add(&folder->manifest, &next->part);
    return store(folder, &folder->manifest);
}

/* Takes the manifest's last part if that is an increment, and if `must_be_empty`, only one that the journal has not
 * got to yet; otherwise lists a new one. So attempts that fail leave one empty file behind, not one each. */
static int open_increment(struct log_folder *folder, struct increment *next, bool must_be_empty)
{
    const struct log_part *last = &folder->manifest.parts[folder->manifest.count - 1];

    if (last->is_base || (must_be_empty && !folder->has_spare)) {
        int error = create_increment(folder, next);
        if (error) return error;
        folder->has_spare = true;
        return list_increment(folder, next);
    }
    next->part = *last;
    if ((next->fd = open(log_folder_path(folder, last->name).text, O_WRONLY | O_CLOEXEC)) < 0) return errno;
    next->size = lseek(next->fd, 0, SEEK_END);
    return must_be_empty ? store(folder, &folder->manifest) : 0;
}

int log_folder_resume(struct log_folder *folder)
{
    struct increment next = {0};
    int error = open_increment(folder, &next, false);

    if (error) return error;
    errand_run_node_wide(folder->node, switch_journal, &next);
    for_each_unlisted(folder, remove_file);
    measure(folder);
    folder->is_on = true;
    folder->has_spare = false;
    return 0;
}

/* A log that was off has a gap, so its new increment is listed only together with the new base. */
static int start_afresh(struct log_folder *folder, struct increment *next)
{
    int draft = file_overwrite(draft_path(folder).text);
    if (draft < 0) return errno;
    close(draft);
    return create_increment(folder, next);
}

/* The directory may have been deleted under a running log, which a rewrite then brings back. */
static int prepare_increment(struct log_folder *folder, struct increment *next)
{
    if (!file_claim(log_folder_manifest_path(folder).text)) return errno;
    if (!mkdir(directory_of(folder), 0700) ? !directory_sync(".") : errno != EEXIST) return errno;
    journal_await_retired(folder->node->journal);
    return folder->is_on ? open_increment(folder, next, true) : start_afresh(folder, next);
}

struct rewrite {
    struct snapshot snapshot;
    struct increment next;
};

static int cut_log(struct snapshot *snapshot, struct call *call, struct buffer *fields)
{
    struct increment *next = &CONTAINER_OF(snapshot, struct rewrite, snapshot)->next;

    rdb_write_aux(fields, "aof-base", BYTES("1"));
    switch_journal(call, next);
    return next->is_taken ? 0 : call->node->journal->error;
}

static bool is_in_force(const struct log_folder *folder, const struct log_part *base)
{
    struct manifest on_disk = {0};
    struct bytes text;

    if (!file_map(log_folder_manifest_path(folder).text, &text)) return errno != ENOENT;
    manifest_parse(&on_disk, text, &(int){0});
    bool is_listed = manifest_lists(&on_disk, base->name);
    manifest_free(&on_disk);
    file_unmap(text);
    return is_listed;
}

static int adopt_base(struct log_folder *folder, const struct log_part *base, const struct increment *next)
{
    struct manifest fresh = {0};

    manifest_add(&fresh, base);
    manifest_add(&fresh, &next->part);
    int error = store(folder, &fresh);
    if (error && !is_in_force(folder, base)) {
        remove_file(log_folder_path(folder, base->name).text);
        manifest_free(&fresh);
        return error;
    }
    /* If only the last sync failed, a power cut may bring the old manifest back, so its files stay for now. */
    manifest_free(&folder->manifest);
    folder->manifest = fresh;
    folder->is_on = true;
    return error;
}

int log_folder_rewrite(struct log_folder *folder)
{
    struct rewrite rewrite = {
        .snapshot = {.dialect = (enum rdb_dialect)folder->node->settings->rdb_dialect,
                     .at_cut = cut_log,
                     .is_cancelled = folder->is_cancelled},
        .next.fd = NO_FILE,
    };
    struct log_part base = manifest_next(&folder->manifest, stem_of(folder), true);
    struct increment *next = &rewrite.next;
    int error = prepare_increment(folder, next);

    if (!error) error = snapshot_write_file(&rewrite.snapshot, folder->node, log_folder_path(folder, base.name).text);
    if (!error) error = adopt_base(folder, &base, next);
    if (next->is_taken)
        folder->has_spare = false;
    else if (next->fd != NO_FILE)
        close(next->fd);

    if (!folder->is_on && next->is_taken) log_folder_turn_off(folder);
    measure(folder);
    if (error) return error;
    journal_note_base(folder->node->journal, next->position);
    for_each_unlisted(folder, remove_file);
    return 0;
}

void log_folder_turn_off(struct log_folder *folder)
{
    journal_await_retired(folder->node->journal);
    errand_run_node_wide(folder->node, switch_journal, &(struct increment){.fd = NO_FILE});
    folder->is_on = false;
}

int log_folder_set_aside(struct log_folder *folder)
{
    struct path aside = log_folder_path(folder, path_of("superseded-%ld", clock_unix_ms()).text);
    struct path draft = draft_path(folder);

    if (access(log_folder_manifest_path(folder).text, F_OK) && errno == ENOENT) {
        manifest_free(&folder->manifest); /* Somebody has deleted the log. */
        return 0;
    }
    /* As a draft, the manifest is out of force, and excuses the files that a crash would leave. */
    if (mkdir(aside.text, 0700) || !file_rename(log_folder_manifest_path(folder).text, draft.text)) return errno;

    bool is_moved = true;
    for (size_t i = 0; i < folder->manifest.count && is_moved; i++) {
        const char *name = folder->manifest.parts[i].name;
        is_moved =
            !rename(log_folder_path(folder, name).text, path_of("%s/%s", aside.text, name).text) || errno == ENOENT;
    }
    manifest_free(&folder->manifest);
    if (is_moved) for_each_unlisted(folder, remove_file);
    if (!is_moved || rename(draft.text, path_of("%s/%s", aside.text, manifest_name(folder).text).text)) return errno;
    log_line(LOG_NOTICE, "The log is older than the snapshot, and has been moved to %s", aside.text);
    return 0;
}

#include "server/persist/recovery.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "net/clock.h"
#include "net/log.h"
#include "net/resp_parser.h"
#include "server/node.h"
#include "server/persist/rdb_load.h"
#include "server/persist/replay.h"
#include "server/persist/saver.h"
#include "server/rdb/codec.h"

enum { FEED_BYTES = 4 << 20, RECORDS_SOUGHT_MAX = 16 };

/* Returns false if there is no such file. */
static bool examine(const char *path, struct stat *status)
{
    if (!stat(path, status)) return true;
    if (errno != ENOENT) log_fatal("Cannot read %s: %m", path);
    return false;
}

static struct bytes map(const char *path)
{
    struct bytes content;

    if (!file_map(path, &content)) log_fatal("Cannot read %s: %m", path);
    return content;
}

static void claim(const char *path)
{
    if (file_claim(path)) return;
    if (errno == EBUSY) log_fatal("Another server is using %s. Give each server a dir of its own", path);
    log_fatal("Cannot lock %s: %m", path);
}

/* Whether the snapshot was taken with no log running, after the log's last write. */
static bool dump_supersedes(const char *path, time_t log_written_unix_s)
{
    struct bytes file = map(path), rest = bytes_slice(file, MIN(file.size, RDB_MAGIC_SIZE), file.size), name, value;
    struct buffer scratch[2] = {0};
    int64_t created_unix_s = 0;
    bool had_log = false;

    for (uint8_t opcode; rdb_read_byte(&rest, &opcode) && opcode == RDB_AUX &&
                         rdb_read_string(&rest, &scratch[0], &name) && rdb_read_string(&rest, &scratch[1], &value);) {
        if (bytes_is(name, "ctime")) bytes_to_i64(value, &created_unix_s);
        had_log |= bytes_is(name, DUMP_FIELD_LOGGED);
    }
    buffer_free(&scratch[0]);
    buffer_free(&scratch[1]);
    file_unmap(file);
    return !had_log && created_unix_s > log_written_unix_s;
}

/* The log's files in order. Before version 7, Redis kept one file, in the server's own directory. */
static struct path log_file(const struct saver *saver, size_t index)
{
    if (!saver->log.manifest.count) return path_of("%s", saver->node->settings->appendfilename);
    return log_folder_path(&saver->log, saver->log.manifest.parts[index].name);
}

static size_t log_file_count(const struct saver *saver) { return MAX(saver->log.manifest.count, 1); }

void recovery_plan(struct saver *saver)
{
    const struct settings *settings = saver->node->settings;
    struct path manifest = log_folder_manifest_path(&saver->log);
    struct stat dump, status;
    time_t log_written_unix_s = 0;
    bool has_dump = examine(settings->dbfilename, &dump);
    bool has_log = examine(manifest.text, &status) || examine(settings->appendfilename, &status);

    if (has_log || settings->appendonly) claim(manifest.text);
    if (has_dump || settings->save[0]) claim(settings->dbfilename);
    log_folder_open(&saver->log);
    for (size_t i = 0; has_log && i < log_file_count(saver); i++) {
        if (!examine(log_file(saver, i).text, &status))
            log_fatal("%s is missing, though %s lists it", log_file(saver, i).text, manifest.text);
        log_written_unix_s = MAX(log_written_unix_s, status.st_mtime);
        saver->loading.total_bytes += status.st_size;
    }
    if (has_dump && (!has_log || dump_supersedes(settings->dbfilename, log_written_unix_s))) {
        saver->loading.source = FROM_DUMP;
        saver->loading.total_bytes = dump.st_size;
    } else {
        saver->loading.source = has_log ? FROM_LOG : FROM_NOTHING;
        if (has_dump)
            log_line(LOG_NOTICE, "The log goes before %s. To load that file instead, put it alone into an empty dir",
                     settings->dbfilename);
    }
}

static _Noreturn void refuse(const char *path, const struct buffer *problem)
{
    log_fatal("Cannot load %s: %.*s. No file has been changed", path, (int)problem->size, problem->data);
}

/* Returns the snapshot's size. */
static size_t load_snapshot(struct saver *saver, const char *path, struct bytes file)
{
    struct rdb_summary summary;
    struct buffer problem = {0};

    if (!rdb_load(saver->node, file, &saver->loading.bytes_of_file, &summary, &problem)) refuse(path, &problem);
    return summary.size;
}

/* A damaged length also makes a record reach past the end of the file, but then whole commands follow it. */
static bool ends_in_whole_command(struct bytes tail)
{
    struct arena arena = {0};
    struct frame frame;
    bool is_found = false;

    /* The commands of an open transaction come first. */
    while (tail.size && tail.data[0] == '*' &&
           resp_parse(&(struct resp_parser){0}, tail, UINT32_MAX, &arena, &frame) == PARSE_DONE)
        tail = bytes_slice(tail, frame.size, tail.size);

    size_t at = tail.size;
    for (int tries = 0; !is_found && tries < RECORDS_SOUGHT_MAX && at > 2;) {
        struct bytes rest = bytes_slice(tail, --at, tail.size);
        if (memcmp(rest.data - 2, "\r\n*", 3) != 0) continue;
        tries++;
        is_found = resp_parse(&(struct resp_parser){0}, rest, UINT32_MAX, &arena, &frame) == PARSE_DONE &&
                   frame.size == rest.size && frame.argc && command_find(frame.argv, frame.argc);
    }
    arena_free(&arena);
    return is_found;
}

/* Replays the file from `offset` on, and returns where its whole units end. */
static size_t load_commands(struct saver *saver, const char *path, struct bytes file, size_t offset)
{
    struct replay replay;

    /* After a power cut, a file may be longer than what reached the disk, and read as zeros there. */
    while (file.size > offset && !file.data[file.size - 1]) file.size--;
    replay_init(&replay, saver->node, CALL_UNRECORDED);
    replay.offset = (int64_t)offset;
    while (replay_feed(&replay, bytes_slice(file, (size_t)replay.offset, file.size), FEED_BYTES))
        saver->loading.bytes_of_file = replay.offset;
    if (!replay_finish(&replay)) refuse(path, &replay.problem);
    if (ends_in_whole_command(bytes_slice(file, (size_t)replay.offset, file.size))) {
        buffer_printf(&replay.problem, "after offset %ld, a length is damaged", replay.offset);
        refuse(path, &replay.problem);
    }
    return (size_t)replay.offset;
}

static bool is_snapshot(struct bytes file)
{
    return bytes_start_with(file, BYTES("REDIS")) || bytes_start_with(file, BYTES("VALKE"));
}

static void load_log(struct saver *saver)
{
    struct path torn = {""};
    size_t whole_size = 0, torn_size = 0;

    for (size_t i = 0; i < log_file_count(saver); i++) {
        struct path path = log_file(saver, i);
        struct bytes file = map(path.text);
        bool is_base = saver->log.manifest.count && saver->log.manifest.parts[i].is_base;

        /* A rewrite lists its increment before using it, so the log may end in the last file but one. */
        if (torn_size && file.size)
            log_fatal("Cannot load %s: it breaks off at offset %zu, but %s follows. No file has been changed",
                      torn.text, whole_size, path.text);
        size_t end =
            load_commands(saver, path.text, file, is_snapshot(file) ? load_snapshot(saver, path.text, file) : 0);
        if (is_base && (end < file.size || (!file.size && strstr(path.text, ".rdb"))))
            log_fatal("Cannot load %s: it breaks off at offset %zu. No file has been changed", path.text, end);
        if (end < file.size) torn = path, whole_size = end, torn_size = file.size - end;
        saver->loading.bytes_before_file += (int64_t)file.size;
        saver->loading.bytes_of_file = 0;
        file_unmap(file);
    }
    if (!torn_size) return;
    if (truncate(torn.text, (off_t)whole_size)) log_fatal("Cannot cut the unfinished end off %s: %m", torn.text);
    log_line(LOG_WARNING, "%s ended in an unfinished record or transaction; cut %zu bytes off at offset %zu", torn.text,
             torn_size, whole_size);
}

static void load_dump(struct saver *saver)
{
    const char *path = saver->node->settings->dbfilename;
    struct bytes file = map(path);

    load_snapshot(saver, path, file);
    file_unmap(file);
}

static int open_log(struct saver *saver)
{
    bool has_folder = saver->log.manifest.count;
    int error = has_folder && saver->loading.source == FROM_DUMP ? log_folder_set_aside(&saver->log) : 0;

    if (error || !saver->node->settings->appendonly) return error;
    return has_folder && saver->loading.source == FROM_LOG ? log_folder_resume(&saver->log)
                                                           : log_folder_rewrite(&saver->log);
}

void recovery_run(struct saver *saver)
{
    enum load_source source = saver->loading.source;
    const char *what = source == FROM_DUMP ? saver->node->settings->dbfilename : "the log";
    int64_t started_us = clock_steady_us();

    if (source != FROM_NOTHING) {
        log_line(LOG_NOTICE, "Loading %s, %ld bytes", what, saver->loading.total_bytes);
        source == FROM_DUMP ? load_dump(saver) : load_log(saver);
        log_line(LOG_NOTICE, "Loaded %s in %.3f seconds", what, (double)(clock_steady_us() - started_us) / 1e6);
    }
    int error = open_log(saver);
    if (error)
        log_fatal("Cannot keep a log in %s/%s: %s. Choose another dir, or run with --appendonly no",
                  saver->node->settings->dir, saver->node->settings->appenddirname, strerror(error));
}

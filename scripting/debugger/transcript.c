#include "scripting/debugger/transcript.h"

#include "net/resp_writer.h"

enum { FINISHED_SIZE_MAX = 64 << 20 };

static void add_status(struct transcript *transcript, struct bytes text)
{
    struct output output = {.buffer = transcript->finished};

    resp_write_status(&(struct resp_writer){.output = &output}, text);
    transcript->finished = output.buffer;
    transcript->finished_count++;
}

static void forget_lines(struct transcript *transcript)
{
    transcript->finished.size = 0;
    transcript->finished_count = 0;
}

void transcript_end_line(struct transcript *transcript)
{
    if (transcript->finished.size > FINISHED_SIZE_MAX) {
        forget_lines(transcript);
        add_status(transcript, BYTES("<hint> Earlier output was dropped."));
    }
    add_status(transcript, buffer_bytes(&transcript->line));
    transcript->line.size = 0;
}

void transcript_end_value(struct transcript *transcript)
{
    if (transcript->line.size <= transcript->value_size_max) {
        transcript_end_line(transcript);
        return;
    }
    transcript->line.size = transcript->value_size_max;
    transcript_say(transcript, " ...");
    if (!transcript->knows_of_trimming)
        transcript_say(transcript, "<hint> The above reply was trimmed. Use 'maxlen 0' to disable trimming.");
    transcript->knows_of_trimming = true;
}

void transcript_say(struct transcript *transcript, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&transcript->line, format, arguments);
    va_end(arguments);
    transcript_end_line(transcript);
}

void transcript_flush(struct transcript *transcript, struct buffer *resp)
{
    resp_append_header(resp, RESP_ARRAY, transcript->finished_count);
    buffer_append(resp, buffer_bytes(&transcript->finished));
    forget_lines(transcript);
}

void transcript_free(struct transcript *transcript)
{
    buffer_free(&transcript->line);
    buffer_free(&transcript->finished);
}

/* transcript.h: replays a file of commands and their replies, written as notation.h says.
 *
 *     # flags: --maxmemory 1gb   before the first case: how to start the server
 *     == title                   starts a case: no keys, scripts or functions, and fresh connections
 *     a> GET k                   connection "a" sends a command; the next line is its reply
 *     a>> BLPOP k 0              sends without reading; a run of these on one connection leaves in one write
 *     a<                         reads one reply, which is the next line
 *     blocked 2                  waits until exactly so many clients are blocked
 *     sleep 0.2                  waits, in seconds; only for a deadline to pass
 *     # text                     a comment
 *
 * A reply that ends in ... matches any that starts with the text before it.
 *
 * In a Markdown page, each code block of the language "transcript" is a case. */
#pragma once

/* Starts a server, and reports the first difference of each case as a failure. */
void transcript_replay(const char *path, int threads);

/* recovery.h: finds the newest data in the server's directory and loads it. What cannot be loaded whole ends the
 * process, before any file has been changed.
 *
 * Thread: the saver's, while clients get LOADING. */
#pragma once

struct saver;

/* Takes the files for this process, and decides which to load. Runs before the saver's thread starts. */
void recovery_plan(struct saver *saver);

/* Loads them, and opens the log if that is on. */
void recovery_run(struct saver *saver);

/* help.h: what slotd prints instead of starting.
 *
 * Thread: the main one. */
#pragma once

/* If the flag is --help, --help-markdown or --version, answers it and ends the process. */
void help_answer(const char *flag);

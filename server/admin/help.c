#include "server/admin/help.h"

#include <stdio.h>
#include <stdlib.h>

#include "server/admin/settings.h"

static void print_help(void)
{
    puts("Usage: slotd [file] [--name value ...]\n"
         "       slotd --help | --version\n\n"
         "The file has one 'name value' to a line, as redis.conf does. Flags override it.\n");
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        printf("  --%s ", setting->name);
        for (size_t i = 0; setting->choices && setting->choices[i]; i++)
            printf("%s%s", i ? "|" : "", setting->choices[i]);
        printf("%s(default '%s')\n      %s\n", setting->choices ? " " : "", setting->initial, setting->summary);
    }
}

static void print_reference(void)
{
    puts("# Settings\n\n"
         "Give settings in a file, as `slotd slotd.conf`, with one `name value` to a line, or as flags, as\n"
         "`slotd --name value`. Flags override the file, and `include path` reads another. Sizes take the units\n"
         "`k`, `m` and `g` (powers of 1000) and `kb`, `mb` and `gb` (powers of 1024). `CONFIG GET` shows any setting;\n"
         "`CONFIG SET` changes those marked live. This page is the output of `slotd --help-markdown`.\n\n"
         "| Setting | Default | Live | Meaning |\n|---|---|---|---|");
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        printf("| `%s` | `%s` | %s | %s", setting->name, setting->initial[0] ? setting->initial : "\"\"",
               setting->is_fixed ? "" : "yes", setting->summary);
        for (size_t i = 0; setting->choices && setting->choices[i]; i++)
            printf("%s`%s`%s", i ? ", " : " Values: ", setting->choices[i], setting->choices[i + 1] ? "" : ".");
        if (setting->alias) printf(" Also named `%s`.", setting->alias);
        puts(" |");
    }
}

void help_answer(const char *flag)
{
    if (strcmp(flag, "--help") == 0 || strcmp(flag, "-h") == 0)
        print_help();
    else if (strcmp(flag, "--help-markdown") == 0)
        print_reference();
    else if (strcmp(flag, "--version") == 0 || strcmp(flag, "-v") == 0)
        puts("slotd " SLOTD_VERSION);
    else
        return;
    exit(EXIT_SUCCESS);
}

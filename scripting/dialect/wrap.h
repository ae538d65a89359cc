/* wrap.h: defines functions that only the Lua packages call, once the build has rerouted them. */
#pragma once

/* Takes the place of `name` through the linker's --wrap. The original is __real_name. */
#define WRAP(result, name, ...)        \
    result __real_##name(__VA_ARGS__); \
    REDIRECTED(result, __wrap_##name, __VA_ARGS__)

/* Takes the place of some function in one archive only, through objcopy's --redefine-sym. */
#define REDIRECTED(result, name, ...) \
    result name(__VA_ARGS__);         \
    __attribute__((used)) result name(__VA_ARGS__)

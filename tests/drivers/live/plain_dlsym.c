// Preloaded before an OpenGL probe that is built with AddressSanitizer, this hides the probe's own dlsym. The sanitizer
// calls dlsym while it starts, when instrumented code cannot run yet. Build it with -O2, for the call must be a jump.
#define _GNU_SOURCE
#include <dlfcn.h>

void *dlsym(void *library, const char *name) {
    static void *(*real)(void *, const char *);
    if (!real)
        real = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
    return real(library, name);
}

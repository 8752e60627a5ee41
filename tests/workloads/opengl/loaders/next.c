// A preloaded library of the user's, which finds the function beneath it by RTLD_NEXT.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

void *dlopen(const char *name, int flags) {
    printf("opens %s\n", name ? name : "itself");
    return ((void *(*)(const char *, int))dlsym(RTLD_NEXT, "dlopen"))(name, flags);
}

// Has no OpenGL, and says what `dlsym` finds. With an argument, it then runs the `main` of that plug-in.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **args) {
    void *handles[] = {RTLD_DEFAULT, dlopen(NULL, RTLD_LAZY), dlopen("libm.so.6", RTLD_LAZY)};
    const char *names[] = {"glClear", "eglGetProcAddress", "glob", "puts", "nothing"};
    for (int handle = 0; handle < 3; handle++) {
        for (int name = 0; name < 5; name++) {
            int is_found = dlsym(handles[handle], names[name]) != NULL;
            printf("%s: found %d, error %d\n", names[name], is_found, dlerror() != NULL);
        }
    }
    if (count < 2)
        return 0;
    return ((int (*)(void))dlsym(dlopen(args[1], RTLD_NOW | RTLD_LOCAL), "main"))();
}

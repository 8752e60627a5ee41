// Contexts, threads and processes that end in awkward ways.
#include "common.h"
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static void clear_frames(void) {
    for (int frame = 0; frame < frames; frame++) {
        glClear(GL_COLOR_BUFFER_BIT);
        end_frame();
    }
}

static void quit(void) {
    eglMakeCurrent(display, NULL, NULL, NULL);
    eglTerminate(display);
}

/** A program that asks for nothing beyond ES 2.0. */
void old_es(void) {
    start(ES, 1);
    clear_frames();
}

static pthread_barrier_t loaded;

static void *load(void *loader_context) {
    GLuint texture;
    eglBindAPI(EGL_OPENGL_API);
    eglMakeCurrent(display, NULL, NULL, loader_context);
    framebuffer(NULL, &texture);
    glGenerateMipmap(GL_TEXTURE_2D);
    glFlush();
    pthread_barrier_wait(&loaded);
    pause();
    return NULL;
}

/** A loader flushes and sleeps. The program is killed two seconds after its frames. */
void idle_loader(void) {
    start(CORE, 1);
    pthread_t loader;
    pthread_barrier_init(&loaded, NULL, 2);
    pthread_create(&loader, NULL, load, shared_context());
    pthread_barrier_wait(&loaded);
    clear_frames();
    sleep(2);
    _exit(0);
}

void last_thread(void) {
    start(CORE, 1);
    clear_frames();
    quit();
    pthread_exit(NULL);
}

void forked(void) {
    start(CORE, 1);
    clear_frames();
    quit();
    if (fork() == 0) {
        start(CORE, 1);
        clear_frames();
        _exit(0);
    }
    wait(NULL);
}

// Five frames of a clear and two draws. A macro chooses how the program finds OpenGL:
// LINKED, DLSYM and PROC_ADDRESS on GLX, and EPOXY, SDL and GLFW.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef EPOXY
#include <epoxy/glx.h>
#else
#include <GL/glx.h>
#endif

#if defined(SDL)
#include <SDL2/SDL.h>
#define FIND(name) SDL_GL_GetProcAddress(name)
#elif defined(GLFW)
#include <GLFW/glfw3.h>
#define FIND(name) glfwGetProcAddress(name)
#elif defined(DLSYM)
#define FIND(name) dlsym(dlopen("libGL.so.1", RTLD_LAZY | RTLD_LOCAL), name)
#elif defined(PROC_ADDRESS)
#define FIND(name) ((void *(*)(const char *))dlsym(dlopen("libGL.so.1", RTLD_NOW), "glXGetProcAddressARB"))(name)
#endif

#ifdef FIND
#define CALL(function) ((__typeof__(&function))FIND(#function))
#else
#define CALL(function) function
#endif

int main(void) {
#if defined(SDL)
    SDL_Init(SDL_INIT_VIDEO);
    SDL_Window *window = SDL_CreateWindow("", 0, 0, 64, 64, SDL_WINDOW_OPENGL);
    SDL_GL_CreateContext(window);
#define SWAP SDL_GL_SwapWindow(window)
#define QUIT SDL_Quit()
#elif defined(GLFW)
    glfwInit();
    glfwWindowHint(GLFW_CONTEXT_CREATION_API, GLFW_EGL_CONTEXT_API);
    GLFWwindow *window = glfwCreateWindow(64, 64, "", NULL, NULL);
    glfwMakeContextCurrent(window);
#define SWAP glfwSwapBuffers(window)
#define QUIT glfwTerminate()
#else
    Display *display = XOpenDisplay(NULL);
    XVisualInfo *visual = CALL(glXChooseVisual)(display, 0, (int[]){GLX_RGBA, GLX_DOUBLEBUFFER, None});
    Window root = DefaultRootWindow(display);
    XSetWindowAttributes wishes = {.colormap = XCreateColormap(display, root, visual->visual, AllocNone)};
    Window window = XCreateWindow(display, root, 0, 0, 64, 64, 0, visual->depth, InputOutput, visual->visual, CWColormap, &wishes);
    CALL(glXMakeCurrent)(display, window, CALL(glXCreateContext)(display, visual, NULL, True));
#define SWAP CALL(glXSwapBuffers)(display, window)
#ifdef FRONT
// It leaves work for a window that is gone.
#define QUIT (glDrawBuffer(GL_FRONT), glClear(GL_COLOR_BUFFER_BIT), XDestroyWindow(display, window), XSync(display, False))
#else
#define QUIT XCloseDisplay(display)
#endif
#endif
    for (int frame = 0; frame < 5; frame++) {
        CALL(glClear)(GL_COLOR_BUFFER_BIT);
        CALL(glRectf)(0, 0, 1, 1);
        CALL(glDrawArrays)(GL_TRIANGLES, 0, 3);
        SWAP;
    }
    printf("error %d\n", CALL(glGetError)());
    QUIT;
    return 0;
}

// Every kind of erg, pass and program, and contexts on several threads.
#include "common.h"
#include <pthread.h>

static GLuint buffer(GLenum target, const char *label, const void *data, int bytes) {
    GLuint created;
    glGenBuffers(1, &created);
    glBindBuffer(target, created);
    glBufferData(target, bytes, data, GL_STATIC_DRAW);
    glObjectLabel(GL_BUFFER, created, -1, label);
    return created;
}

void actions(void) {
    start(CORE, 1);
    const GLenum T = GL_TRIANGLES, I = GL_UNSIGNED_INT;
    GLuint texture, other, target = framebuffer(NULL, &other);
    framebuffer(NULL, &texture);
    glObjectLabel(GL_TEXTURE, texture, -1, "say \"cheese\"");
    buffer(GL_ELEMENT_ARRAY_BUFFER, "indices", (GLuint[]){0, 1, 2}, 12);
    GLuint commands = buffer(GL_DRAW_INDIRECT_BUFFER, "commands", (GLuint[8]){3, 1}, 32);
    buffer(GL_DISPATCH_INDIRECT_BUFFER, "groups", (GLuint[]){2, 1, 1}, 12);
    buffer(GL_PARAMETER_BUFFER, "count", (GLuint[]){1}, 4);
    GLuint numbers = buffer(GL_SHADER_STORAGE_BUFFER, "numbers", NULL, 32);
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, numbers);

    glClear(GL_COLOR_BUFFER_BIT | GL_DEPTH_BUFFER_BIT);
    glClearBufferfv(GL_COLOR, 0, (float[4]){0});
    glClearNamedFramebufferfv(target, GL_COLOR, 0, (float[4]){1});
    glClearTexImage(texture, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    glClearNamedBufferData(numbers, GL_R32UI, GL_RED_INTEGER, I, NULL);

    pixel_program("cheap.frag", CHEAP);
    glDrawArrays(T, 0, 3);
    glDrawArraysInstanced(T, 0, 3, 2);
    EXTENSION(PFNGLDRAWARRAYSINSTANCEDPROC, "glDrawArraysInstancedARB")(T, 0, 3, 3);
    glDrawArraysInstancedBaseInstance(T, 0, 3, 1, 1);
    glDrawElements(T, 3, I, NULL);
    glDrawElementsBaseVertex(T, 3, I, NULL, 0);
    glDrawElementsInstanced(T, 3, I, NULL, 1);
    glDrawElementsInstancedBaseVertexBaseInstance(T, 3, I, NULL, 1, 0, 0);
    glDrawRangeElements(T, 0, 2, 3, I, NULL);
    glDrawArraysIndirect(T, NULL);
    glDrawElementsIndirect(T, I, NULL);
    glMultiDrawArrays(T, (GLint[]){0, 0}, (GLsizei[]){3, 3}, 2);
    glMultiDrawElements(T, (GLsizei[]){3}, I, (const void *[]){NULL}, 1);
    glMultiDrawArraysIndirect(T, NULL, 1, 0);
    EXTENSION(PFNGLMULTIDRAWELEMENTSINDIRECTCOUNTPROC, "glMultiDrawElementsIndirectCountARB")(T, I, NULL, 0, 1, 0);

    program("count", shader(GL_COMPUTE_SHADER, "count.comp", COMPUTE), 0);
    glDispatchCompute(1, 1, 1);
    glDispatchComputeIndirect(0);
    glMemoryBarrier(GL_ALL_BARRIER_BITS);

    glCopyNamedBufferSubData(numbers, commands, 0, 0, 32);
    glGenerateTextureMipmap(texture);
    glCopyImageSubData(texture, GL_TEXTURE_2D, 1, 0, 0, 0, other, GL_TEXTURE_2D, 0, 0, 0, 0, 8, 8, 1);
    glCopyTextureSubImage2D(other, 0, 8, 8, 0, 0, 8, 8);
    glBindFramebuffer(GL_DRAW_FRAMEBUFFER, 0);
    glBlitFramebuffer(0, 0, size, size, 0, 0, size, size, GL_COLOR_BUFFER_BIT, GL_LINEAR);
    glBindBuffer(GL_PIXEL_PACK_BUFFER, numbers);
    glReadPixels(0, 0, 2, 2, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    glBindBuffer(GL_PIXEL_PACK_BUFFER, 0);
    report_image();
    end_frame();
}

static void push(const char *name) { glPushDebugGroup(GL_DEBUG_SOURCE_APPLICATION, 0, -1, name); }

void passes(void) {
    start(CORE, 1);
    GLuint textures[2], shadows = framebuffer("Shadow map", &textures[0]), plain = framebuffer(NULL, &textures[1]);
    pixel_program("cheap.frag", CHEAP);
    push("Game");
    glBindFramebuffer(GL_FRAMEBUFFER, 0);
    glClear(GL_COLOR_BUFFER_BIT);
    for (int frame = 0; frame < frames; frame++) {
        push("Scene");
        glBindFramebuffer(GL_FRAMEBUFFER, shadows);
        glClear(GL_COLOR_BUFFER_BIT);
        draw();
        glBindFramebuffer(GL_FRAMEBUFFER, plain);
        draw();
        glBindFramebuffer(GL_READ_FRAMEBUFFER, shadows);
        push("Empty");
        glPopDebugGroup();
        glPushDebugGroup(GL_DEBUG_SOURCE_APPLICATION, 0, 5, "Trees and what lies after the length");
        draw();
        glFlush();
        draw();
        glPopDebugGroup();
        glGenerateTextureMipmap(textures[0]);
        glPopDebugGroup();
        glBindFramebuffer(GL_FRAMEBUFFER, 0);
        draw();
        end_frame();
    }
    report_image();
}

static GLuint load_spirv(const char *label) {
    char code[4096];
    FILE *file = fopen(getenv("SPIRV"), "rb");
    REQUIRE(file);
    GLuint created = glCreateShader(GL_COMPUTE_SHADER);
    glShaderBinary(1, &created, GL_SHADER_BINARY_FORMAT_SPIR_V, code, fread(code, 1, sizeof code, file));
    EXTENSION(PFNGLSPECIALIZESHADERPROC, "glSpecializeShaderARB")(created, "main", 1, (GLuint[]){3}, (GLuint[]){7});
    glObjectLabel(GL_SHADER, created, -1, label);
    return created;
}

static GLuint separable(GLenum type, const char *label, const char *text) {
    GLuint created = glCreateShaderProgramv(type, 2, (const char *[]){"#version 450\n", text});
    glObjectLabel(GL_PROGRAM, created, -1, label);
    return created;
}

/** The binary is kept in the file `binary`, as an engine's cache would be. */
static void draw_from_cache(GLuint original) {
    static struct { GLenum format; GLsizei length; char bytes[1 << 20]; } cache;
    FILE *file = fopen("binary", "rb");
    if (!file || !fread(&cache, sizeof cache, 1, file)) {
        glGetProgramBinary(original, sizeof cache.bytes, &cache.length, &cache.format, cache.bytes);
        REQUIRE((file = fopen("binary", "wb")) && fwrite(&cache, sizeof cache, 1, file));
    }
    fclose(file);
    GLuint copy = glCreateProgram();
    glProgramBinary(copy, cache.format, cache.bytes, cache.length);
    glUseProgram(copy);
    draw();
}

/** Each draw has a comment with the shader that it must be billed to. */
void programs(void) {
    start(CORE, 1);
    glClear(GL_COLOR_BUFFER_BIT);
    GLuint vertex = shader(GL_VERTEX_SHADER, "quad.vert", VERTEX), cheap = shader(GL_FRAGMENT_SHADER, "cheap.frag", CHEAP);
    GLuint changing = program("changing", vertex, cheap), pipeline;
    draw(); // cheap.frag
    draw_from_cache(changing); // cheap.frag, or unknown from an earlier run's cache

    GLuint heavy = shader(GL_FRAGMENT_SHADER, "heavy.frag", HEAVY);
    glUseProgram(changing);
    glDetachShader(changing, cheap);
    glAttachShader(changing, heavy);
    draw(); // cheap.frag
    glLinkProgram(changing);
    draw(); // heavy.frag
    glAttachShader(changing, shader(GL_FRAGMENT_SHADER, "broken.frag", "this is no GLSL"));
    glLinkProgram(changing);
    if (!strstr((const char *)glGetString(GL_VERSION), "Mesa"))
        draw(); // heavy.frag. Mesa refuses to draw after a failed link.

    GLuint parts = glCreateProgram();
    glAttachShader(parts, vertex);
    glAttachShader(parts, shader(GL_FRAGMENT_SHADER, "parts.frag", "out vec4 c; vec4 f(); void main() { c = f(); }"));
    glAttachShader(parts, shader(GL_FRAGMENT_SHADER, NULL, "vec4 f() { return sin(gl_FragCoord); }"));
    glLinkProgram(parts);
    glUseProgram(parts);
    glDeleteProgram(parts);
    draw(); // parts.frag
    glUseProgram(changing);
    report("refused", glGetError());
    draw(); // parts.frag

    char text[512];
    sprintf(text, "out gl_PerVertex { vec4 gl_Position; };\n%s", VERTEX);
    glUseProgram(0);
    glCreateProgramPipelines(1, &pipeline);
    glObjectLabel(GL_PROGRAM_PIPELINE, pipeline, -1, "pipeline");
    glBindProgramPipeline(pipeline);
    glUseProgramStages(pipeline, GL_VERTEX_SHADER_BIT, separable(GL_VERTEX_SHADER, "separable.vert", text));
    for (int at = 0; at < 2; at++) {
        sprintf(text, "out vec4 color; void main() { color = vec4(0.%d); }", at + 1);
        glUseProgramStages(pipeline, GL_FRAGMENT_SHADER_BIT, separable(GL_FRAGMENT_SHADER, at ? "two.frag" : "one.frag", text));
        draw(); // one.frag, then two.frag
    }

    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, buffer(GL_SHADER_STORAGE_BUFFER, "numbers", (GLuint[8]){0}, 32));
    program("spirv", load_spirv("loaded.comp"), 0);
    glDispatchCompute(1, 1, 1);
    report_image();
    end_frame();
}

static GLuint shared_program;

static void *work(void *own) {
    GLuint array, texture;
    eglBindAPI(EGL_OPENGL_API);
    // More often than the probe would wait for.
    for (int round = 0; round < 20; round++) {
        REQUIRE(eglMakeCurrent(display, NULL, NULL, own));
        if (round == 0) {
            glGenVertexArrays(1, &array);
            glBindVertexArray(array);
            framebuffer("Worker", &texture);
            glViewport(0, 0, size, size);
            glUseProgram(shared_program);
        }
        draw();
        if (round == 19)
            glFinish();
        REQUIRE(glGetError() == GL_NO_ERROR);
        eglMakeCurrent(display, NULL, NULL, NULL);
    }
    eglDestroyContext(display, own);
    return NULL;
}

void threads(void) {
    start(CORE, 1);
    shared_program = pixel_program("cheap.frag", CHEAP);
    // The context has its track before a worker can end and leave it one.
    draw();
    end_frame();
    pthread_t workers[3];
    for (int at = 0; at < 3; at++)
        pthread_create(&workers[at], NULL, work, shared_context());
    for (int frame = 1; frame < frames; frame++) {
        draw();
        end_frame();
    }
    for (int at = 0; at < 3; at++)
        pthread_join(workers[at], NULL);
    // A call that fails leaves the context current, and its error to be read.
    report("made_current", eglMakeCurrent(display, surface, surface, (EGLContext)&workers));
    report("egl_error", eglGetError());
    draw();
    eglSwapBuffers(display, surface);
    eglMakeCurrent(display, NULL, NULL, NULL);
    eglDestroyContext(display, context);
    eglTerminate(display);
}

/** A program that never swaps, and ends with work that nothing has flushed. */
void surfaceless(void) {
    start(ES, 0);
    GLuint texture;
    framebuffer(NULL, &texture);
    pixel_program("cheap.frag", CHEAP);
    for (int frame = 0; frame < frames; frame++) {
        draw();
        draw();
        glFinish();
    }
    draw();
}

// Frames with one known bottleneck, for experiments and edits. With 0 frames they run until the file `image.end` exists,
// and keep the hash of each image in the file `image`.
#include "common.h"
#include <unistd.h>

static const char GRID[] = "in float shift;\n"
                           "out vec2 uv;\n"
                           "uniform int rounds;\n"
                           "void main() {\n"
                           "    uv = vec2(gl_VertexID % 3 & 1, gl_VertexID % 3 >> 1);\n"
                           "    vec4 x = 0.2 + 0.6 * fract(vec4(gl_VertexID) * vec4(0.11, 0.13, 0.17, 0.19));\n"
                           "    for (int i = 0; i < min(rounds, 65000); i++)\n"
                           "        x = vec4(3.6, 3.7, 3.8, 3.9) * (x - x * x);\n"
                           "    vec2 place = 2.0 * fract(float(gl_VertexID / 3) * vec2(0.755, 0.57)) - 1.0 + shift;\n"
                           "    gl_Position = vec4(place + 0.002 * (uv + x.xy - x.zw), 0.0, 1.0);\n"
                           "}\n";
static const char SCATTERED[] = "in vec2 uv;\n"
                                "out vec4 color;\n"
                                "uniform sampler2D noise;\n"
                                "void main() {\n"
                                "    vec2 place = uv;\n"
                                "    for (int i = 0; i < 16; i++)\n"
                                "        place = fract(textureLod(noise, place, 0.0).xy * 61.3 + uv * 917.1 + place.yx);\n"
                                "    color = vec4(place, 0.5, 0.5);\n"
                                "}\n";
/** This shader has each kind of state that a second program must follow. */
static const char TINTED[] = "in vec2 uv;\n"
                             "out vec4 color;\n"
                             "uniform sampler2D noise;\n"
                             "uniform mat3x2 turn;\n"
                             "uniform struct { vec3 tint; uint steps; } lights[2];\n"
                             "uniform float weights[3];\n"
                             "layout(std140) uniform Fade { float fade; };\n"
                             "void main() {\n"
                             "    vec3 texel = texture(noise, turn * vec3(uv, 1.0)).rgb * weights[2];\n"
                             "    color = vec4(texel * lights[1].tint / float(lights[1].steps), fade);\n"
                             "}\n";

static void make_noise(int width) {
    uint32_t *texels = malloc(4ul * width * width);
    GLuint texture;
    for (uint32_t at = 0; at < (uint32_t)(width * width); at++)
        texels[at] = (at * 0x9e3779b9u << 15 | at * 0x9e3779b9u >> 17) * 0x85ebca6bu;
    glGenTextures(1, &texture);
    glActiveTexture(GL_TEXTURE3);
    glBindTexture(GL_TEXTURE_2D, texture);
    glTexStorage2D(GL_TEXTURE_2D, 1, GL_RGBA8, width, width);
    glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, width, width, GL_RGBA, GL_UNSIGNED_BYTE, texels);
    free(texels);
}

static GLuint make_tinted(void) {
    GLuint tinted = pixel_program("tinted.frag", TINTED), buffer;
    glUniform2f(0, 0.8f, 0.8f);
    glUniform1i(glGetUniformLocation(tinted, "noise"), 3);
    glUniformMatrix3x2fv(glGetUniformLocation(tinted, "turn"), 1, 0, (float[]){0.1f, 0.2f, 0.3f, 0.1f, 0.5f, 0.6f});
    glUniform3f(glGetUniformLocation(tinted, "lights[1].tint"), 1.8f, 1.2f, 0.6f);
    glUniform1ui(glGetUniformLocation(tinted, "lights[1].steps"), 2);
    glUniform1fv(glGetUniformLocation(tinted, "weights"), 3, (float[]){0.0f, 0.0f, 0.9f});
    glGenBuffers(1, &buffer);
    glBindBufferBase(GL_UNIFORM_BUFFER, 2, buffer);
    glBufferData(GL_UNIFORM_BUFFER, 16, (float[4]){0.7f}, GL_STATIC_DRAW);
    glUniformBlockBinding(tinted, glGetUniformBlockIndex(tinted, "Fade"), 2);
    return tinted;
}

/** BOUND_BY is pixels, geometry, textures or cpu. While the file `slow` exists, pixels take four times as long, as
 * they would at a lower clock. */
void bound(void) {
    char by = getenv("BOUND_BY") ? *getenv("BOUND_BY") : 'p';
    start(getenv("ES") ? ES : CORE, 1);
    make_noise(by == 't' && size > 512 ? 8192 : 64);
    GLuint tinted = make_tinted(), costly;
    if (by == 'g') {
        costly = program("grid", shader(GL_VERTEX_SHADER, "grid.vert", GRID), shader(GL_FRAGMENT_SHADER, "cheap.frag", CHEAP));
        glUniform1i(glGetUniformLocation(costly, "rounds"), 4 * iterations);
    } else if (by == 't') {
        costly = pixel_program("scattered.frag", SCATTERED);
        glUniform1i(glGetUniformLocation(costly, "noise"), 3);
    } else {
        costly = pixel_program("heavy.frag", HEAVY);
        glUniform1i(1, by == 'c' ? 1 : iterations);
    }
    glScissor(1, 2, 3, 4);
    for (int frame = 0; frames ? frame < frames : access("image.end", F_OK); frame++) {
        GLint in_use, box[4];
        if (by == 'c')
            usleep(15000);
        glClear(GL_COLOR_BUFFER_BIT);
        glPushDebugGroup(GL_DEBUG_SOURCE_APPLICATION, 0, -1, "Costly");
        glUseProgram(costly);
        if (by == 'p')
            glUniform1i(1, access("slow", F_OK) ? iterations : 4 * iterations);
        glDrawArrays(GL_TRIANGLES, 0, by == 'g' ? 3 * (size * size / 32) : 3);
        glPopDebugGroup();
        glPushDebugGroup(GL_DEBUG_SOURCE_APPLICATION, 0, -1, "Cheap");
        glUseProgram(tinted);
        draw();
        glPopDebugGroup();
        glGetIntegerv(GL_CURRENT_PROGRAM, &in_use);
        glGetIntegerv(GL_SCISSOR_BOX, box);
        REQUIRE(in_use == (GLint)tinted && box[2] == 3 && glIsEnabled(GL_BLEND) && !glIsEnabled(GL_SCISSOR_TEST));
        if (!frames && access("image", F_OK)) {
            FILE *file = fopen("image.next", "w");
            fprintf(file, "%u", image_hash());
            REQUIRE(fclose(file) == 0 && rename("image.next", "image") == 0);
        }
        end_frame();
    }
    int programs = 0;
    for (GLuint name = 1; name < 5000; name++)
        programs += glIsProgram(name);
    report("programs", programs);
    report_image();
}

/** One picture takes three frames: a costly draw, two cheap ones, and a clear. Two contexts take turns. */
void uneven(void) {
    start(CORE, 1);
    GLuint costly = pixel_program("heavy.frag", HEAVY), array;
    glUniform1i(1, iterations);
    GLuint cheap = pixel_program("cheap.frag", CHEAP);
    EGLContext both[] = {context, shared_context()};
    eglMakeCurrent(display, surface, surface, both[1]);
    glGenVertexArrays(1, &array);
    glBindVertexArray(array);
    for (int frame = 0; frame < frames; frame++) {
        eglMakeCurrent(display, surface, surface, both[frame % 2]);
        glClear(GL_COLOR_BUFFER_BIT);
        glPushDebugGroup(GL_DEBUG_SOURCE_APPLICATION, 0, -1, frame % 3 ? "Cheap" : "Costly");
        glUseProgram(frame % 3 ? cheap : costly);
        for (int count = 0; count < (frame + 1) % 3; count++)
            draw();
        glPopDebugGroup();
        end_frame();
    }
}

static const char COUNTS_BY_COMPUTE[] = "layout(local_size_x = 1) in;\n"
                                        "layout(std430, binding = 0) buffer Draw { uvec4 arguments; };\n"
                                        "void main() { arguments = uvec4(3, 1, 0, 0); }\n";
static const char COUNTS_BY_FEEDBACK[] = "flat out uvec4 arguments;\n"
                                         "void main() { arguments = uvec4(3, 1, 0, 0); }\n";
static const char COUNTS_BY_PIXELS[] = "out uvec4 arguments;\n"
                                       "void main() { arguments = uvec4(3, 1, 0, 0); }\n";

/** Makes the program that writes a draw's arguments, and binds `buffer` to receive them. */
static GLuint make_feeder(const char *fed_by, GLuint buffer) {
    if (strcmp(fed_by, "feedback") == 0) {
        GLuint feeder = program("feeder", shader(GL_VERTEX_SHADER, "feeder.vert", COUNTS_BY_FEEDBACK), 0);
        glTransformFeedbackVaryings(feeder, 1, (const char *[]){"arguments"}, GL_INTERLEAVED_ATTRIBS);
        glLinkProgram(feeder);
        glBindBufferBase(GL_TRANSFORM_FEEDBACK_BUFFER, 0, buffer);
        return feeder;
    }
    if (strcmp(fed_by, "pixels") == 0) {
        GLuint target, storage;
        glCreateRenderbuffers(1, &storage);
        glNamedRenderbufferStorage(storage, GL_RGBA32UI, 1, 1);
        glCreateFramebuffers(1, &target);
        glNamedFramebufferRenderbuffer(target, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, storage);
        glBindFramebuffer(GL_FRAMEBUFFER, target);
        glBindBuffer(GL_PIXEL_PACK_BUFFER, buffer);
        return pixel_program("feeder.frag", COUNTS_BY_PIXELS);
    }
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, buffer);
    return program("feeder", shader(GL_COMPUTE_SHADER, "feeder.comp", COUNTS_BY_COMPUTE), 0);
}

/** Each frame fills a draw's arguments with rubbish, has the GPU mend them, copies them and draws. It counts the draws
 * that got the rubbish. FED_BY is compute, feedback, pixels, or late: as compute, but the first draw waits for rubbish. */
void indirect(void) {
    const char *fed_by = getenv("FED_BY");
    const GLuint rubbish[4] = {300, 1, 0, 0};
    GLuint written, copied, query, arguments[4], triangles;
    GLint feeder_target;
    start(CORE, 1);
    glCreateBuffers(1, &written);
    glCreateBuffers(1, &copied);
    glNamedBufferData(written, sizeof rubbish, rubbish, GL_DYNAMIC_COPY);
    glNamedBufferData(copied, sizeof rubbish, rubbish, GL_DYNAMIC_COPY);
    glBindBuffer(GL_DRAW_INDIRECT_BUFFER, copied);
    glGenQueries(1, &query);
    GLuint cheap = pixel_program("cheap.frag", CHEAP);
    GLuint feeder = make_feeder(fed_by, written);
    glGetIntegerv(GL_FRAMEBUFFER_BINDING, &feeder_target);
    int draws = strcmp(fed_by, "late") != 0;
    int spoilt_draws = 0;
    for (int frame = 0; frame < frames; frame++) {
        glPushDebugGroup(GL_DEBUG_SOURCE_APPLICATION, 0, -1, "Feed");
        glNamedBufferSubData(written, 0, sizeof rubbish, rubbish);
        glBindFramebuffer(GL_FRAMEBUFFER, feeder_target);
        glUseProgram(feeder);
        if (strcmp(fed_by, "feedback") == 0) {
            glEnable(GL_RASTERIZER_DISCARD);
            glBeginTransformFeedback(GL_POINTS);
            glDrawArrays(GL_POINTS, 0, 1);
            glEndTransformFeedback();
            glDisable(GL_RASTERIZER_DISCARD);
        } else if (strcmp(fed_by, "pixels") == 0) {
            glClearBufferuiv(GL_COLOR, 0, rubbish);
            draw();
            glReadPixels(0, 0, 1, 1, GL_RGBA_INTEGER, GL_UNSIGNED_INT, NULL);
        } else {
            glDispatchCompute(1, 1, 1);
        }
        glMemoryBarrier(GL_ALL_BARRIER_BITS);
        glCopyNamedBufferSubData(written, copied, 0, 0, sizeof rubbish);
        glPopDebugGroup();

        glGetNamedBufferSubData(copied, 0, sizeof arguments, arguments);
        draws |= arguments[0] == rubbish[0];
        glBindFramebuffer(GL_FRAMEBUFFER, 0);
        glUseProgram(cheap);
        draw();
        if (draws) {
            glBeginQuery(GL_PRIMITIVES_GENERATED, query);
            glDrawArraysIndirect(GL_TRIANGLES, NULL);
            glEndQuery(GL_PRIMITIVES_GENERATED);
            glGetQueryObjectuiv(query, GL_QUERY_RESULT, &triangles);
            spoilt_draws += triangles > 1;
        }
        // The recorder gets time to begin its experiment.
        usleep(2000);
        end_frame();
    }
    report("has_drawn", draws);
    report("spoilt_draws", spoilt_draws);
}

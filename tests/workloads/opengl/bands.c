// Five bands in three targets, whose pixels have known histories. It is the scene of `cases/bands.rs`.
#include "common.h"
#include <unistd.h>

static const char BAND_VERTEX[] = "layout(location = 0) uniform vec4 shape;\n"
                                  "void main() {\n"
                                  "    float x = (gl_VertexID & 1) == 0 ? shape.x : shape.y;\n"
                                  "    gl_Position = vec4(x / 4.0 - 1.0, float(gl_VertexID & 2) - 1.0, shape.z * 2.0 - 1.0, 1.0);\n"
                                  "}\n";
static const char BAND_PIXEL[] = "layout(location = 1) uniform vec4 own;\n"
                                 "layout(location = 2) uniform float hole_until;\n"
                                 "layout(location = 0) out vec4 color;\n"
                                 "layout(location = 1) out vec4 glow;\n"
                                 "void main() {\n"
                                 "    if (gl_FragCoord.x < hole_until) discard;\n"
                                 "    color = own;\n"
                                 "    glow = vec4(8.0 * own.rgb, own.a);\n"
                                 "}\n";
static const struct { const char *name; float color[4], shape[4]; } BANDS[] = {
    {"Floor", {0.25, 0.5, 0.75, 1}, {0, 6, 0.5, 0}}, {"Wall", {0, 1, 0, 1}, {2, 8, 0.75, 0}},
    {"Glass", {1, 0, 0, 0.5}, {1, 4, 0.25, 0}},      {"Fence", {1, 1, 0, 1}, {0, 5, 0.125, 3}},
    {"Sky", {0, 0, 1, 1}, {0, 8, 0.0625, 0}},
};

static GLuint attach(const char *label, GLenum point, GLenum format) {
    GLuint texture;
    glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    glTexStorage2D(GL_TEXTURE_2D, 1, format, size, size);
    glObjectLabel(GL_TEXTURE, texture, -1, label);
    glFramebufferTexture2D(GL_FRAMEBUFFER, point, GL_TEXTURE_2D, texture, 0);
    return texture;
}

// With 0 frames it runs until there is a file `image.end`. ES and SNORM in the environment choose those.
// With MEDDLE it sets state that changes pixels that are read, and uploads pixel 71,0 of Output before the first band.
void bands(void) {
    int meddles = getenv("MEDDLE") != NULL;
    start(getenv("ES") ? ES : meddles ? COMPATIBILITY : CORE, 1);
    GLuint own;
    glGenFramebuffers(1, &own);
    glBindFramebuffer(GL_FRAMEBUFFER, own);
    GLuint output = attach("Output", GL_COLOR_ATTACHMENT0, GL_RGBA8);
    attach("Glow", GL_COLOR_ATTACHMENT1, getenv("SNORM") ? GL_RGBA16_SNORM : GL_RGBA16F);
    attach("Depth", GL_DEPTH_STENCIL_ATTACHMENT, GL_DEPTH32F_STENCIL8);
    glDrawBuffers(2, (GLenum[]){GL_COLOR_ATTACHMENT0, GL_COLOR_ATTACHMENT1});
    program("Bands", shader(GL_VERTEX_SHADER, "band.vert", BAND_VERTEX), shader(GL_FRAGMENT_SHADER, "band.frag", BAND_PIXEL));
    glBlendFuncSeparate(GL_SRC_ALPHA, GL_ONE_MINUS_SRC_ALPHA, GL_ONE, GL_ONE_MINUS_SRC_ALPHA);
    glEnable(GL_DEPTH_TEST);
    glEnable(GL_STENCIL_TEST);
    glClearColor(0.1, 0.1, 0.2, 0);
    glPixelStorei(GL_PACK_ALIGNMENT, 8);
    uint32_t first_image = 0, other_images = 0;
    for (int frame = 0; frames ? frame < frames : access("image.end", F_OK) != 0; frame++) {
        glBindFramebuffer(GL_FRAMEBUFFER, own);
        glClear(GL_COLOR_BUFFER_BIT | GL_DEPTH_BUFFER_BIT | GL_STENCIL_BUFFER_BIT);
        if (meddles) {
            glBindTexture(GL_TEXTURE_2D, output);
            glTexSubImage2D(GL_TEXTURE_2D, 0, 71, 0, 1, 1, GL_RGBA, GL_UNSIGNED_BYTE, (uint8_t[]){255, 255, 255, 255});
            glClampColor(GL_CLAMP_READ_COLOR, GL_TRUE);
            glPixelTransferf(GL_RED_SCALE, 0.5);
            glPixelTransferf(GL_DEPTH_BIAS, 0.25);
            glPixelTransferi(GL_INDEX_OFFSET, 3);
        }
        for (int at = 0; at < 5; at++) {
            glPushDebugGroup(GL_DEBUG_SOURCE_APPLICATION, 0, -1, BANDS[at].name);
            glDepthMask(at != 2);
            glStencilFunc(at == 4 ? GL_NOTEQUAL : GL_ALWAYS, 1, 255);
            glStencilOp(GL_KEEP, GL_KEEP, at == 0 ? GL_REPLACE : GL_KEEP);
            glUniform4fv(0, 1, BANDS[at].shape);
            glUniform4fv(1, 1, BANDS[at].color);
            glUniform1f(2, BANDS[at].shape[3] / 8 * size);
            glDrawArrays(GL_TRIANGLE_STRIP, 0, 4);
            glPopDebugGroup();
        }
        glBindFramebuffer(GL_DRAW_FRAMEBUFFER, 0);
        // Into the lower half alone, so that the window is not the same upside down.
        glBlitFramebuffer(0, 0, size, size, 0, 0, size, size / 2, GL_COLOR_BUFFER_BIT, GL_NEAREST);
        uint32_t image = image_hash();
        other_images += frame && image != first_image;
        first_image = frame ? first_image : image;
        if (meddles) glPixelTransferf(GL_RED_SCALE, 1);
        end_frame();
        usleep(frames ? 0 : 2000);
    }
    GLint alignment;
    glGetIntegerv(GL_PACK_ALIGNMENT, &alignment);
    report("alignment", alignment);
    report("image", first_image);
    report("other_images", other_images);
}

// Clears a target of each format, which is named by its label, to red.
void formats(void) {
#define TARGET(point, format) {#format, GL_##point, GL_##format}
    static const struct { const char *label; GLenum point, format; } TARGETS[] = {
        TARGET(COLOR_ATTACHMENT0, R8), TARGET(COLOR_ATTACHMENT0, RGB565), TARGET(COLOR_ATTACHMENT0, SRGB8_ALPHA8),
        TARGET(COLOR_ATTACHMENT0, RG16F), TARGET(COLOR_ATTACHMENT0, R11F_G11F_B10F), TARGET(COLOR_ATTACHMENT0, RGB10_A2),
        TARGET(COLOR_ATTACHMENT0, RG16), TARGET(DEPTH_ATTACHMENT, DEPTH_COMPONENT16),
        TARGET(DEPTH_STENCIL_ATTACHMENT, DEPTH24_STENCIL8),
    };
    enum { COUNT = sizeof TARGETS / sizeof *TARGETS };
    start(getenv("ES") ? ES : CORE, 1);
    GLuint own[COUNT];
    glGenFramebuffers(COUNT, own);
    for (int at = 0; at < COUNT; at++) {
        glBindFramebuffer(GL_FRAMEBUFFER, own[at]);
        attach(TARGETS[at].label, TARGETS[at].point, TARGETS[at].format);
    }
    glClearColor(1, 0, 0, 1);
    for (int frame = 0; frame < frames; frame++) {
        for (int at = 0; at < COUNT; at++) {
            glBindFramebuffer(GL_FRAMEBUFFER, own[at]);
            glClear(GL_COLOR_BUFFER_BIT | GL_DEPTH_BUFFER_BIT | GL_STENCIL_BUFFER_BIT);
        }
        end_frame();
    }
}

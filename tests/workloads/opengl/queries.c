// Programs that have queries of their own.
#include "common.h"

static long long result(GLuint query) {
    GLuint64 value;
    glGetQueryObjectui64v(query, GL_QUERY_RESULT, &value);
    return value;
}

static long long state(GLenum name) {
    GLint value;
    glGetIntegerv(name, &value);
    return value;
}

void queries(void) {
    start(COMPATIBILITY, 1);
    pixel_program("cheap.frag", CHEAP);
    GLuint buffer, words[4] = {1, 2, 3, 4};
    GLint active;
    glCreateBuffers(1, &buffer);
    glNamedBufferData(buffer, sizeof words, words, GL_STATIC_READ);

    // An error waits over several frames, and so does a query buffer.
    glEnable(0xdead);
    glBindBuffer(GL_QUERY_BUFFER, buffer);
    for (int frame = 0; frame < 3; frame++) {
        draw();
        end_frame();
    }
    report("query_buffer", state(GL_QUERY_BUFFER_BINDING) == buffer);
    glBindBuffer(GL_QUERY_BUFFER, 0);
    glGetNamedBufferSubData(buffer, 0, sizeof words, words);
    report("words", words[0] + words[1] + words[2] + words[3]);
    report("error", glGetError());
    glGetQueryiv(GL_FRAGMENT_SHADER_INVOCATIONS, GL_CURRENT_QUERY, &active);
    report("active", active);

    // The compatibility profile takes names that were never generated.
    draw();
    int queries = 0;
    for (GLuint name = 1; name <= 200; name++)
        queries += glIsQuery(name);
    report("queries", queries);
    glBeginQuery(GL_TIME_ELAPSED, 16);
    glBeginQuery(GL_SAMPLES_PASSED, 32);
    draw();
    glBeginQuery(GL_VERTICES_SUBMITTED, 48);
    draw();
    glEndQuery(GL_VERTICES_SUBMITTED);
    glEndQuery(GL_SAMPLES_PASSED);
    glEndQuery(GL_TIME_ELAPSED);
    report("samples", result(32));
    report("vertices", result(48));
    report("has_time", result(16) > 0);
    draw();
    end_frame();
    for (GLuint name = 1; name <= 200; name++)
        glDeleteQueries(1, &name);
    draw();
    end_frame();
}

enum { GPU_DISJOINT = 0x8FBB };
static void (*original_get)(GLenum, GLint *);
static int is_disjoint;

static void get(GLenum name, GLint *value) {
    original_get(name, value);
    if (name == GPU_DISJOINT) {
        *value = is_disjoint;
        is_disjoint = 0;
    }
}

/** No driver can be made to report disjoint timers, so this stands in for Mesa's `glGetIntegerv` in libglvnd's table. */
void disjoint(void) {
    start(ES, 1);
    original_get = replace_in_driver("glGetIntegerv", get);

    pixel_program("cheap.frag", CHEAP);
    for (int frame = 0; frame < 6; frame++) {
        draw();
        // The probe is the first to ask in frame 1, and the program in frame 3.
        is_disjoint |= frame == 1 || frame == 3;
        if (frame == 3)
            report("second", state(GPU_DISJOINT));
        end_frame();
        if (frame == 1)
            report("first", state(GPU_DISJOINT));
    }
    report("third", state(GPU_DISJOINT));
}

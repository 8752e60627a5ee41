// Frames in which the CPU takes its time, while the GPU has the same work.
#include "common.h"
#include <unistd.h>

enum { PAUSE_US = 20000, SHORT_PAUSE_US = 40, SMALL_DRAWS = PAUSE_US / SHORT_PAUSE_US };

static int pauses_at(const char *place) { return getenv("PAUSE_AT") && strstr(getenv("PAUSE_AT"), place); }

static void spin(int microseconds) {
    for (long long end_ns = now_ns() + microseconds * 1000ll; now_ns() < end_ns;)
        ;
}

static void pause_at(const char *place, int frame) {
    if (!pauses_at(place) || (getenv("PAUSE_IN") && frame != atoi(getenv("PAUSE_IN"))))
        return;
    getenv("BUSY") ? spin(PAUSE_US) : (void)usleep(PAUSE_US);
}

/**
 * The passes "first" and "second" have two heavy draws each. PAUSE_AT lists the places at which each frame, or only frame
 * PAUSE_IN, sleeps for 20 ms, or with BUSY computes. With SMALL_DRAWS, "first" also has 500 tiny draws, and at the place
 * `every_draw` the 20 ms are spread over them. With BARRIER, a barrier follows each heavy draw.
 */
void pauses(void) {
    start(CORE, 1);
    pretend_driver();
    GLuint cheap = pixel_program("cheap.frag", CHEAP), texture;
    glUniform2f(0, 0.97f, 0.97f);
    GLuint heavy = pixel_program("heavy.frag", HEAVY);
    glUniform1i(1, iterations);
    GLuint framebuffers[] = {framebuffer("A", &texture), framebuffer("B", &texture)};
    for (int frame = 0; frame < frames; frame++) {
        for (int pass = 0; pass < 2; pass++) {
            glPushDebugGroup(GL_DEBUG_SOURCE_APPLICATION, 0, -1, pass ? "second" : "first");
            glBindFramebuffer(GL_FRAMEBUFFER, framebuffers[pass]);
            for (int number = 0; number < 2; number++) {
                draw();
                if (getenv("BARRIER"))
                    glMemoryBarrier(GL_ALL_BARRIER_BITS);
                if (pass == 0)
                    pause_at(number ? "end_of_pass" : "between_draws", frame);
            }
            for (int number = 0; pass == 0 && getenv("SMALL_DRAWS") && number < SMALL_DRAWS; number++) {
                // The changes of program fill a driver's buffer sooner.
                glUseProgram(cheap);
                glDrawArrays(GL_TRIANGLES, 0, 6);
                glUseProgram(heavy);
                spin(pauses_at("every_draw") ? SHORT_PAUSE_US : 0);
            }
            glPopDebugGroup();
            if (pass == 0 && pauses_at("after_flush"))
                glFlush();
            pause_at(pass ? "before_swap" : "between_passes", frame);
            if (pass == 0)
                pause_at("after_flush", frame);
        }
        end_frame();
    }
}

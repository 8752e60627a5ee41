// The compatibility profile, and the dialects of GLSL.
#include "common.h"

static void corners(void) {
    glColor4f(1, 0.5f, 0, 0.5f);
    glVertex2f(-1, -1);
    glVertex2f(1, -1);
    glVertex2f(0, 1);
}

static void triangle(void) {
    glBegin(GL_TRIANGLES);
    corners();
    glEnd();
}

void legacy(void) {
    start(COMPATIBILITY, 1);
    glClear(GL_COLOR_BUFFER_BIT);
    glNewList(1, GL_COMPILE);
    triangle();
    triangle();
    glEndList();
    glNewList(2, GL_COMPILE);
    corners();
    glEndList();

    triangle();
    glCallList(1);
    glBegin(GL_TRIANGLES);
    glCallList(2);
    glEnd();
    glRectf(0, 0, 1, 1);
    glNewList(3, GL_COMPILE_AND_EXECUTE);
    triangle();
    glEndList();
    glCallLists(2, GL_UNSIGNED_BYTE, "\1\3");

    program("tint", shader(GL_FRAGMENT_SHADER, "tint.frag", "#version 110\nvoid main() { gl_FragColor = gl_Color.bgra; }"), 0);
    triangle();
    glUseProgram(0);

    const char text[] = "!!ARBfp1.0\nMOV result.color, fragment.color;\nEND";
    EXTENSION(PFNGLBINDPROGRAMARBPROC, "glBindProgramARB")(GL_FRAGMENT_PROGRAM_ARB, 1);
    EXTENSION(PFNGLPROGRAMSTRINGARBPROC, "glProgramStringARB")
        (GL_FRAGMENT_PROGRAM_ARB, GL_PROGRAM_FORMAT_ASCII_ARB, strlen(text), text);
    glEnable(GL_FRAGMENT_PROGRAM_ARB);
    triangle();
    glDisable(GL_FRAGMENT_PROGRAM_ARB);

    EXTENSION(PFNGLMULTIMODEDRAWARRAYSIBMPROC, "glMultiModeDrawArraysIBM")
        ((GLenum[]){GL_TRIANGLES}, (GLint[]){0}, (GLsizei[]){3}, 1, sizeof(GLenum));
    report_image();
    end_frame();
}

void open_lists(void) {
    start(COMPATIBILITY, 1);
    glClear(GL_COLOR_BUFFER_BIT);
    glNewList(1, GL_COMPILE);
    glBegin(GL_TRIANGLES);
    glEndList();
    glNewList(2, GL_COMPILE);
    glEnd();
    glEndList();

    glCallList(1);
    corners();
    glEnd();
    glBegin(GL_TRIANGLES);
    corners();
    glCallList(2);
    glRectf(0, 0, 1, 1);
    report_image();
    end_frame();
}

/** Each pixel shader samples a texture on its fourth line. The last one has no form in SPIR-V. */
void dialects(void) {
    start(COMPATIBILITY, 1);
    const char *pairs[][3] = {
        {"110", "#version 110\nvoid main() { gl_Position = ftransform(); gl_TexCoord[0] = gl_MultiTexCoord0;\n"
                "gl_FrontColor = gl_LightSource[0].diffuse * dot(gl_NormalMatrix * gl_Normal, vec3(1.0)); }",
         "#version 110\nuniform sampler2D texture; // é\nvoid main() {\n"
         "  vec4 sample = texture2D(texture, gl_TexCoord[0].st);\n  gl_FragData[0] = sample * gl_Color * gl_Fog.color; }"},
        {"100", "#version 100\nattribute vec4 place; varying vec2 uv; void main() { gl_Position = place; uv = place.xy; }",
         "#version 100\n#if defined(GL_ES) && defined(GL_OES_standard_derivatives)\nprecision mediump float; uniform sampler2D image; varying vec2 uv;\n"
         "void main() { gl_FragColor = texture2D(image, uv); }\n#endif"},
        {"300", "#version 300 es\nvoid main() { gl_Position = vec4(gl_VertexID, gl_InstanceID, 0, 1); }",
         "#version 300 es\n#line 100 2\nprecision highp float; uniform sampler2D image; uniform B { vec2 uv; }; out vec4 c;\n"
         "void main() { c = texture(image, uv); }"},
        {"330", "/* #version 100 */\n#version 330// x\nvoid main() { gl_Position = vec4(0); }",
         "#version 330\n\n#if defined(GL_ARB_explicit_attrib_location) && !defined(GL_ARB_no_such)\n"
         "layout(shared) uniform B { vec2 uv; }; uniform sampler2D s; out vec4 c; void main() { vec4 sample = texture(s, uv);\n"
         "c = sample; }\n#endif"},
        {"subroutines", "#version 400\nvoid main() { gl_Position = vec4(0); }",
         "#version 400\nsubroutine vec4 F(); subroutine uniform F f; uniform sampler2D image; out vec4 c;\nsubroutine(F)\n"
         "vec4 one() { return texture(image, vec2(0)); }\nvoid main() { c = f(); }"},
    };
    for (int at = 0; at < 5; at++) {
        program(pairs[at][0], shader(GL_VERTEX_SHADER, NULL, pairs[at][1]), shader(GL_FRAGMENT_SHADER, pairs[at][0], pairs[at][2]));
        draw();
    }
    shader(GL_FRAGMENT_SHADER, "unused", CHEAP);
    end_frame();
}

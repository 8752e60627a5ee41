// What the mesh vertex shaders hand to their fragment shaders.

struct Surface {
    vec3 world;
    vec3 normal;
    vec3 color;
    // The instance's position and scale.
    vec4 origin;
};

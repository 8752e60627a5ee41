#version 450
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
// Logs each tile of a target that has changed since its last snapshot. It has no descriptors and no push constants,
// so that it disturbs none of the program's. After a change: glslangValidator -V differ.comp -o differ.spv

layout(local_size_x = 32) in;
layout(constant_id = 0) const uint CONTROL_LOW = 0;
layout(constant_id = 1) const uint CONTROL_HIGH = 0;

layout(buffer_reference, std430) buffer Units { uvec4 at[]; };
layout(buffer_reference, std430) buffer Control {
    // Zero while the command buffer runs in another frame.
    uint run;
    uint used;
    // The rest is `CompareJob` in differ.rs.
    uvec2 log, now, before, first_tile;
    uint capacity, number, row_units, columns, mask;
};

shared uint has_changed, start;

void main() {
    Control control = Control(uvec2(CONTROL_LOW, CONTROL_HIGH));
    if (control.run == 0)
        return;
    Units log = Units(control.log), now = Units(control.now), before = Units(control.before);
    uvec2 tile = control.first_tile + gl_WorkGroupID.xy;
    uint own = gl_LocalInvocationIndex, row = control.row_units, pitch = control.columns * row, mask = control.mask;
    uint corner = tile.y * 16 * pitch + tile.x * row, count = 16 * row;

    if (own == 0)
        has_changed = start = 0;
    barrier();
    for (uint unit = own; unit < count; unit += 32) {
        uint at = corner + unit / row * pitch + unit % row;
        if ((now.at[at] & mask) != before.at[at])
            atomicOr(has_changed, 1);
    }
    barrier();
    if (own == 0 && has_changed != 0 && atomicAdd(control.used, 0) <= control.capacity) {
        uint place = atomicAdd(control.used, 1 + count);
        bool fits = place + 1 + count <= control.capacity;
        // The log has one unit beyond its capacity, for the header that ends it.
        if (place <= control.capacity)
            log.at[place] = uvec4(fits ? control.run : 0, control.number, tile.y * control.columns + tile.x, count);
        start = fits ? place + 1 : 0;
    }
    barrier();
    for (uint unit = own; start != 0 && unit < count; unit += 32) {
        uint at = corner + unit / row * pitch + unit % row;
        uvec4 pixels = now.at[at] & mask;
        before.at[at] = pixels;
        log.at[start + unit] = pixels;
    }
}

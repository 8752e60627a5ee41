//! The little vector arithmetic that the scene and the camera need.

pub type Vec3 = [f32; 3];

pub fn subtract(a: Vec3, b: Vec3) -> Vec3 {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

pub fn cross(a: Vec3, b: Vec3) -> Vec3 {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

pub fn normalize(a: Vec3) -> Vec3 {
    let length = a[0].hypot(a[1]).hypot(a[2]);
    a.map(|component| component / length)
}

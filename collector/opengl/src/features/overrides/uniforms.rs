//! Copies a uniform of any type from the program's own GLSL program to a variant.

use crate::gl::{self, Gl};
use crate::interpose::Address;

/// Room for the largest uniform, a matrix of doubles.
type UniformValue = [u64; 16];
type GetUniform = unsafe extern "C" fn(u32, i32, *mut UniformValue);
type SetVector = unsafe extern "C" fn(i32, i32, *const UniformValue);
type SetMatrix = unsafe extern "C" fn(i32, i32, u8, *const UniformValue);

enum SetUniform {
    Vector(SetVector),
    Matrix(SetMatrix),
}

/// Returns the shape and the letters in the name of a type's setter, such as `Matrix4` and `f` in `glUniformMatrix4fv`.
/// There are none for 64-bit integers and other types of extensions.
fn setter_name_parts(data_type: u32) -> Option<(&'static str, &'static str)> {
    // OpenGL numbers the types of each family in these orders.
    const VECTORS: [&str; 3] = ["2", "3", "4"];
    const MATRICES: [&str; 9] = [
        "Matrix2",
        "Matrix3",
        "Matrix4",
        "Matrix2x3",
        "Matrix2x4",
        "Matrix3x2",
        "Matrix3x4",
        "Matrix4x2",
        "Matrix4x3",
    ];
    const SQUARE_MATRICES: usize = 3;
    let after = |first: u32| (data_type - first) as usize;
    Some(match data_type {
        gl::FLOAT => ("1", "f"),
        gl::FLOAT_VEC2..=gl::FLOAT_VEC4 => (VECTORS[after(gl::FLOAT_VEC2)], "f"),
        gl::FLOAT_MAT2..=gl::FLOAT_MAT4 => (MATRICES[after(gl::FLOAT_MAT2)], "f"),
        gl::FLOAT_MAT2x3..=gl::FLOAT_MAT4x3 => (MATRICES[SQUARE_MATRICES + after(gl::FLOAT_MAT2x3)], "f"),
        gl::INT | gl::BOOL => ("1", "i"),
        gl::INT_VEC2..=gl::INT_VEC4 => (VECTORS[after(gl::INT_VEC2)], "i"),
        gl::BOOL_VEC2..=gl::BOOL_VEC4 => (VECTORS[after(gl::BOOL_VEC2)], "i"),
        gl::UNSIGNED_INT => ("1", "ui"),
        gl::UNSIGNED_INT_VEC2..=gl::UNSIGNED_INT_VEC4 => (VECTORS[after(gl::UNSIGNED_INT_VEC2)], "ui"),
        gl::DOUBLE => ("1", "d"),
        gl::DOUBLE_VEC2..=gl::DOUBLE_VEC4 => (VECTORS[after(gl::DOUBLE_VEC2)], "d"),
        gl::DOUBLE_MAT2..=gl::DOUBLE_MAT4x3 => (MATRICES[after(gl::DOUBLE_MAT2)], "d"),
        // A sampler or an image is the number of its unit.
        gl::SAMPLER_1D..=gl::SAMPLER_2D_RECT_SHADOW
        | gl::SAMPLER_EXTERNAL_OES
        | gl::SAMPLER_1D_ARRAY..=gl::UNSIGNED_INT_SAMPLER_BUFFER
        | gl::SAMPLER_CUBE_MAP_ARRAY..=gl::UNSIGNED_INT_SAMPLER_CUBE_MAP_ARRAY
        | gl::IMAGE_1D..=gl::UNSIGNED_INT_IMAGE_2D_MULTISAMPLE_ARRAY
        | gl::SAMPLER_2D_MULTISAMPLE..=gl::UNSIGNED_INT_SAMPLER_2D_MULTISAMPLE_ARRAY => ("1", "i"),
        _ => return None,
    })
}

/// One uniform, or one element of an array, in both programs.
pub struct UniformCopy {
    original_location: i32,
    variant_location: i32,
    get: GetUniform,
    set: SetUniform,
    /// The value that the variant has.
    value: UniformValue,
}

impl UniformCopy {
    /// Both locations must hold a `data_type`. Returns `None` if that type cannot be copied.
    pub fn new(
        gl: &Gl,
        data_type: u32,
        original_location: i32,
        variant: u32,
        variant_location: i32,
    ) -> Option<Self> {
        let (shape, letters) = setter_name_parts(data_type)?;
        let get = gl.find(&format!("glGetUniform{letters}v"))?;
        let set = gl.find(&format!("glUniform{shape}{letters}v"))?;
        // SAFETY: the functions of these names have these types, the context is current, and a value has room for any
        // uniform.
        unsafe {
            let get = std::mem::transmute::<Address, GetUniform>(get);
            let set = if shape.starts_with("Matrix") {
                SetUniform::Matrix(std::mem::transmute::<Address, SetMatrix>(set))
            } else {
                SetUniform::Vector(std::mem::transmute::<Address, SetVector>(set))
            };
            let mut value = UniformValue::default();
            get(variant, variant_location, &mut value);
            Some(Self { original_location, variant_location, get, set, value })
        }
    }

    /// Gives the variant, which must be in use, the value that the `original` program has.
    pub fn update(&mut self, original: u32) {
        let mut value = UniformValue::default();
        // SAFETY: the context is current, and a value has room for any uniform.
        unsafe { (self.get)(original, self.original_location, &mut value) };
        // A value that has not changed is not set, because OpenGL ES forbids setting an image.
        if value == self.value {
            return;
        }
        self.value = value;
        // SAFETY: the context is current, and the setter is the one for this uniform's type.
        unsafe {
            match self.set {
                SetUniform::Vector(set) => set(self.variant_location, 1, &value),
                SetUniform::Matrix(set) => set(self.variant_location, 1, gl::FALSE, &value),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_family_of_types_finds_its_setter() {
        for (data_type, expected) in [
            (gl::FLOAT_VEC3, ("3", "f")),
            (gl::FLOAT_MAT4, ("Matrix4", "f")),
            (gl::FLOAT_MAT3x2, ("Matrix3x2", "f")),
            (gl::BOOL_VEC4, ("4", "i")),
            (gl::UNSIGNED_INT_VEC2, ("2", "ui")),
            (gl::DOUBLE_MAT4x2, ("Matrix4x2", "d")),
            (gl::SAMPLER_2D_ARRAY_SHADOW, ("1", "i")),
        ] {
            assert_eq!(setter_name_parts(data_type), Some(expected));
        }
        assert_eq!(setter_name_parts(gl::UNSIGNED_INT_ATOMIC_COUNTER), None);
    }
}

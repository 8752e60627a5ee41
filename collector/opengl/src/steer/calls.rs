//! The OpenGL calls that only edits and experiments need.

use std::ffi::{CStr, CString, c_char};

use crate::gl::{Gl, call, functions};
use crate::symbols::Address;

pub const BLEND: u32 = 0x0BE2;
pub const SCISSOR_BOX: u32 = 0x0C10;
pub const SCISSOR_TEST: u32 = 0x0C11;
const STORAGE_BLOCK: u32 = 0x92E6;
const UNIFORM_BLOCK_BINDING: u32 = 0x8A3F;
const UNIFORM_BLOCK_DATA_SIZE: u32 = 0x8A40;
const ACTIVE_RESOURCES: u32 = 0x92F5;
const BUFFER_BINDING: u32 = 0x9302;
const BUFFER_DATA_SIZE: u32 = 0x9303;
const LONGEST_NAME: usize = 1024;

functions! {
    enable_at "glEnablei" (u32, u32);
    disable_at "glDisablei" (u32, u32);
    is_enabled_at "glIsEnabledi" (u32, u32) -> u8;
    scissor "glScissor" (i32, i32, i32, i32);
    scissor_at "glScissorIndexed" (u32, i32, i32, i32, i32);
    create_shader "glCreateShader" (u32) -> u32;
    delete_shader "glDeleteShader" (u32);
    create_program "glCreateProgram" () -> u32;
    delete_program "glDeleteProgram" (u32);
    attach "glAttachShader" (u32, u32);
    link "glLinkProgram" (u32);
    use_program "glUseProgram" (u32);
    attribute "glGetActiveAttrib" (u32, u32, i32, *mut i32, *mut i32, *mut u32, *mut u8);
    attribute_location "glGetAttribLocation" (u32, *const c_char) -> i32;
    bind_attribute "glBindAttribLocation" (u32, u32, *const c_char);
    output_location "glGetFragDataLocation" (u32, *const c_char) -> i32;
    output_index "glGetFragDataIndex" (u32, *const c_char) -> i32;
    bind_output "glBindFragDataLocation" (u32, u32, *const c_char);
    bind_indexed_output "glBindFragDataLocationIndexed" (u32, u32, u32, *const c_char);
    uniform "glGetActiveUniform" (u32, u32, i32, *mut i32, *mut i32, *mut u32, *mut u8);
    uniform_location "glGetUniformLocation" (u32, *const c_char) -> i32;
    block_name "glGetActiveUniformBlockName" (u32, u32, i32, *mut i32, *mut u8);
    block "glGetActiveUniformBlockiv" (u32, u32, u32, *mut i32);
    bind_block "glUniformBlockBinding" (u32, u32, u32);
    interface "glGetProgramInterfaceiv" (u32, u32, u32, *mut i32);
    resource_name "glGetProgramResourceName" (u32, u32, u32, i32, *mut i32, *mut u8);
    resource "glGetProgramResourceiv" (u32, u32, u32, i32, *const u32, i32, *mut i32, *mut i32);
    bind_storage "glShaderStorageBlockBinding" (u32, u32, u32);
}

/// As [`Gl`].
#[derive(Clone, Copy)]
pub struct Calls(Functions);

/// An attribute or a uniform.
pub struct Active {
    pub name: String,
    pub kind: u32,
    pub length: u32,
}

/// A uniform block or a storage block of one program.
#[derive(Clone, Copy)]
pub struct Block {
    pub program: u32,
    pub is_storage: bool,
    pub index: u32,
}

fn c(name: &str) -> CString {
    CString::new(name).unwrap_or_default()
}

fn named(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
}

fn found(location: Option<i32>) -> Option<u32> {
    location?.try_into().ok()
}

impl Calls {
    pub fn load(find: impl Fn(&CStr) -> Address) -> Self {
        Self(Functions::load(find, ""))
    }

    /// Without an `index`, for all.
    pub fn switch(&self, gl: &Gl, feature: u32, index: Option<u32>, is_on: bool) {
        let Some(index) = index else { return gl.switch(feature, is_on) };
        if is_on {
            call!(self.enable_at(feature, index))
        } else {
            call!(self.disable_at(feature, index))
        };
    }

    pub fn is_enabled_at(&self, feature: u32, index: u32) -> bool {
        call!(self.is_enabled_at(feature, index)) == Some(1)
    }

    pub fn scissor(&self, index: Option<u32>, [x, y, width, height]: [i32; 4]) {
        match index {
            Some(index) => call!(self.scissor_at(index, x, y, width, height)),
            None => call!(self.scissor(x, y, width, height)),
        };
    }

    pub fn create_program(&self) -> u32 {
        call!(self.create_program()).unwrap_or(0)
    }

    pub fn delete_program(&self, program: u32) {
        call!(self.delete_program(program));
    }

    /// The new shader ends with the program.
    pub fn attach_new(&self, program: u32, kind: u32) -> u32 {
        let shader = call!(self.create_shader(kind)).unwrap_or(0);
        call!(self.attach(program, shader));
        call!(self.delete_shader(shader));
        shader
    }

    pub fn link(&self, program: u32) {
        call!(self.link(program));
    }

    pub fn use_program(&self, program: u32) {
        call!(self.use_program(program));
    }

    pub fn active(&self, program: u32, is_uniform: bool, index: u32) -> Active {
        let mut name = [0; LONGEST_NAME];
        let mut length = 0;
        let mut kind = 0;
        let none = std::ptr::null_mut();
        let room = name.len() as i32;
        let text = name.as_mut_ptr();
        match is_uniform {
            true => call!(self.uniform(program, index, room, none, &mut length, &mut kind, text)),
            false => call!(self.attribute(program, index, room, none, &mut length, &mut kind, text)),
        };
        Active { name: named(&name), kind, length: length as u32 }
    }

    pub fn uniform_location(&self, program: u32, name: &str) -> Option<i32> {
        call!(self.uniform_location(program, c(name).as_ptr())).filter(|&location| location >= 0)
    }

    pub fn copy_attribute(&self, [from, to]: [u32; 2], name: &str) {
        if let Some(location) = found(call!(self.attribute_location(from, c(name).as_ptr()))) {
            call!(self.bind_attribute(to, location, c(name).as_ptr()));
        }
    }

    /// It does nothing for a name that is no output.
    pub fn copy_output(&self, [from, to]: [u32; 2], name: &str, has_indices: bool) {
        let name = c(name);
        let Some(location) = found(call!(self.output_location(from, name.as_ptr()))) else { return };
        match has_indices.then(|| found(call!(self.output_index(from, name.as_ptr())))).flatten() {
            Some(index) => call!(self.bind_indexed_output(to, location, index, name.as_ptr())),
            None => call!(self.bind_output(to, location, name.as_ptr())),
        };
    }

    pub fn storage_blocks(&self, program: u32) -> u32 {
        let mut count = 0;
        call!(self.interface(program, STORAGE_BLOCK, ACTIVE_RESOURCES, &mut count));
        count as u32
    }

    pub fn block_name(&self, Block { program, is_storage, index }: Block) -> String {
        let mut name = [0; LONGEST_NAME];
        let none = std::ptr::null_mut();
        let room = name.len() as i32;
        let text = name.as_mut_ptr();
        match is_storage {
            true => call!(self.resource_name(program, STORAGE_BLOCK, index, room, none, text)),
            false => call!(self.block_name(program, index, room, none, text)),
        };
        named(&name)
    }

    fn of_block(&self, Block { program, is_storage, index }: Block, uniform: u32, storage: u32) -> u32 {
        let mut value = 0;
        let none = std::ptr::null_mut();
        match is_storage {
            true => call!(self.resource(program, STORAGE_BLOCK, index, 1, &storage, 1, none, &mut value)),
            false => call!(self.block(program, index, uniform, &mut value)),
        };
        value as u32
    }

    pub fn block_bytes(&self, block: Block) -> u32 {
        self.of_block(block, UNIFORM_BLOCK_DATA_SIZE, BUFFER_DATA_SIZE)
    }

    pub fn binding(&self, block: Block) -> u32 {
        self.of_block(block, UNIFORM_BLOCK_BINDING, BUFFER_BINDING)
    }

    pub fn bind(&self, Block { program, is_storage, index }: Block, binding: u32) {
        match is_storage {
            true => call!(self.bind_storage(program, index, binding)),
            false => call!(self.bind_block(program, index, binding)),
        };
    }
}

//! Macros that declare C's structs and constants in Rust. Each item names its counterpart in NVIDIA's headers, so
//! that `tests/headers.rs` can have a compiler compare the two.
//!
//! `since N` marks what CUPTI has only from API version N on.

pub struct Constant {
    pub c_name: &'static str,
    pub value: u64,
    pub since: u32,
}

pub struct Field {
    /// The field's name in C, which is empty for a field that only takes up room.
    pub c_name: &'static str,
    pub offset: usize,
    pub size: usize,
    pub since: u32,
}

pub struct Struct {
    /// The struct's name in C, without the number by which CUPTI tells the revisions of an activity record apart.
    pub c_name: &'static str,
    pub size: usize,
    pub align: usize,
    pub fields: &'static [Field],
}

impl Struct {
    /// The end of the last field that a version of CUPTI has. CUPTI tells a struct's revision by this size.
    pub fn size_in(&self, version: u32) -> usize {
        let present = self.fields.iter().filter(|field| field.since <= version);
        present.map(|field| field.offset + field.size).max().unwrap_or(0)
    }

    /// The distance between the elements of an array, in a version of CUPTI.
    pub fn stride_in(&self, version: u32) -> usize {
        self.size_in(version).next_multiple_of(self.align)
    }
}

pub trait Declared {
    const LAYOUT: Struct;
}

/// The argument of a function that takes one struct. It begins with its size and a reserved pointer.
pub trait Params: Declared {
    fn set_size(&mut self, size: usize);
}

macro_rules! constants {
    ($($(#[$meta:meta])* $name:ident: $type:ty = $value:literal, $c_name:literal $(since $since:expr)?;)+) => {
        $($(#[$meta])* pub const $name: $type = $value;)+

        pub const CONSTANTS: &[$crate::declare::Constant] =
            &[$($crate::declare::Constant { c_name: $c_name, value: $value, since: 0 $(+ $since)? }),+];
    };
}

macro_rules! one_struct {
    ($(#[$meta:meta])* $name:ident = $c_name:literal {
        $($(#[$field_meta:meta])* $field:ident: $type:ty $(= $c_field:literal $(since $since:expr)?)?,)*
    }) => {
        $(#[$meta])*
        #[repr(C)]
        #[derive(Default)]
        pub struct $name { $($(#[$field_meta])* pub $field: $type,)* }

        impl $crate::declare::Declared for $name {
            const LAYOUT: $crate::declare::Struct = $crate::declare::Struct {
                c_name: $c_name,
                size: size_of::<Self>(),
                align: align_of::<Self>(),
                fields: &[$($crate::declare::Field {
                    c_name: concat!($($c_field)?),
                    offset: std::mem::offset_of!(Self, $field),
                    size: size_of::<$type>(),
                    since: 0 $($(+ $since)?)?,
                }),*],
            };
        }
    };
}

/// Declares structs in the list `$list`. One that is only read may leave out C's last fields.
macro_rules! structs {
    ($list:ident; $($(#[$meta:meta])* $name:ident = $c_name:literal { $($fields:tt)* })+) => {
        $(one_struct!($(#[$meta])* $name = $c_name { $($fields)* });)+

        pub const $list: &[$crate::declare::Struct] = &[$(<$name as $crate::declare::Declared>::LAYOUT),+];
    };
}

/// Declares the arguments of [`crate::Cupti::call_with`]. `$size` is C's name for their first field.
macro_rules! params {
    ($size:literal; $($(#[$meta:meta])* $name:ident = $c_name:literal { $($fields:tt)* })+) => {
        structs! {
            PARAMS;
            $($(#[$meta])* $name = $c_name { struct_size: usize = $size, reserved: usize = "pPriv", $($fields)* })+
        }

        $(impl $crate::declare::Params for $name {
            fn set_size(&mut self, size: usize) {
                self.struct_size = size;
            }
        })+
    };
}

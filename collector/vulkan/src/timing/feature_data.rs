//! Lets optional features attach their own data to a command buffer or to a run.

use std::any::Any;

/// Holds values of any types, which are found by their type. It allocates nothing while it is empty.
#[derive(Default)]
pub struct FeatureData(Vec<Box<dyn Any + Send + Sync>>);

impl FeatureData {
    pub fn insert(&mut self, value: impl Any + Send + Sync) {
        self.0.push(Box::new(value));
    }

    pub fn get<T: Any>(&self) -> Option<&T> {
        self.0.iter().find_map(|value| value.downcast_ref())
    }

    pub fn remove<T: Any>(&mut self) -> Option<T> {
        let position = self.0.iter().position(|value| value.is::<T>())?;
        self.0.remove(position).downcast().ok().map(|value| *value)
    }
}

//! The pages, each in a folder with its logic and its view. `app` chooses one by the URL.

pub mod capture;
pub mod captures;
pub mod compare;
pub mod dashboard;
pub mod library;
pub mod live;
pub mod settings;

pub mod sign_in;

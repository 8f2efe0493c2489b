//! Where the guard's certificate comes from, and how it stays current.

mod files;
mod keyring;
mod shared;

pub(super) use files::Files;
pub(super) use shared::Shared;

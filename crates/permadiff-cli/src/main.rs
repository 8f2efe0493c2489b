//! The `permadiff` command.

fn main() {}

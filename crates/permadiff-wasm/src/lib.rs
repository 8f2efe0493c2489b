//! The permadiff engine as a WebAssembly module for the Go package.

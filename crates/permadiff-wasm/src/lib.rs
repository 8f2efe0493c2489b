//! The permadiff engine as a WebAssembly module for the Go package.
//!
//! The module imports nothing. For each call the host asks [`reserve`] for a buffer, writes a
//! message into it, calls [`run`] and copies the answer out. A message is a series of frames, each
//! a little-endian 32-bit length and that many bytes. A call's first frame names the operation. An
//! answer's first frame is empty, or else says why the input was refused.
//!
//! The interface is private: `scripts/build-wasm` embeds the module in the package that calls it.

#![allow(unsafe_code, reason = "exporting a function needs `no_mangle`; there is no unsafe block")]

mod abridge;
mod engine;
mod frames;
mod objects;
mod report;
mod steps;

use std::cell::{OnceCell, RefCell};
use std::sync::Once;

use engine::Engine;
use frames::Results;

/// A comparison is mostly small allocations, which this makes faster than the default allocator.
#[cfg(target_family = "wasm")]
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();

thread_local! {
    static ENGINE: RefCell<Engine> = RefCell::default();
    static INPUT: RefCell<Vec<u8>> = RefCell::default();
    static OUTPUT: RefCell<Results> = RefCell::default();
    static PANIC_LOCATION: OnceCell<String> = const { OnceCell::new() };
}

/// Makes room for a message, and returns its address in the high half and its length in the low.
#[unsafe(no_mangle)]
pub extern "C" fn reserve(length: u32) -> u64 {
    INPUT.with_borrow_mut(|input| {
        input.resize(length as usize, 0);
        span(input.as_mut_ptr(), input.len())
    })
}

/// Runs the reserved message with one of the configured comparers, and locates the answer.
#[unsafe(no_mangle)]
pub extern "C" fn run(comparer: u32) -> u64 {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| std::panic::set_hook(Box::new(keep_location)));

    OUTPUT.with_borrow_mut(|results| {
        INPUT.with_borrow(|input| {
            ENGINE.with_borrow_mut(|engine| engine.answer(comparer as usize, input, results));
        });
        span(results.0.as_ptr(), results.0.len())
    })
}

/// Locates the file and line of the panic that ended the last call. It is empty after other traps.
#[unsafe(no_mangle)]
pub extern "C" fn panic_location() -> u64 {
    PANIC_LOCATION.with(|place| place.get().map_or(0, |place| span(place.as_ptr(), place.len())))
}

/// A panic's message is dropped, since it could quote a Secret.
fn keep_location(panic: &std::panic::PanicHookInfo<'_>) {
    PANIC_LOCATION.with(|place| {
        place.get_or_init(|| panic.location().map(ToString::to_string).unwrap_or_default());
    });
}

fn span(start: *const u8, length: usize) -> u64 {
    ((start.expose_provenance() as u64) << 32) | length as u64
}

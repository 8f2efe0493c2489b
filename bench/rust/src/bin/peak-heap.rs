//! Prints the most heap that one comparison holds beyond its two objects, as JSON.
//!
//! It is a program of its own because counting allocations would distort times.

use std::{env, fs};

use anyhow::{Context, Result};
use peak_alloc::PeakAlloc;
use permadiff::Comparer;
use serde_json::{Value, json};

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

fn main() -> Result<()> {
    let read = |position| -> Result<Value> {
        let file = env::args().nth(position).context("usage: peak-heap DESIRED LIVE")?;
        Ok(serde_json::from_slice(&fs::read(file)?)?)
    };
    let (desired, live) = (read(1)?, read(2)?);
    let comparer = Comparer::new().field_manager("owner");
    // The first comparison loads the schema, which stays.
    comparer.compare_values(&desired, &live)?;

    let before = HEAP.current_usage();
    HEAP.reset_peak_usage();
    comparer.compare_values(&desired, &live)?;
    println!("{}", json!({"bytes": HEAP.peak_usage() - before}));
    Ok(())
}

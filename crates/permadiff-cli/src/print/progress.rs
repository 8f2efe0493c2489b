//! A progress bar on standard error, if that is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// It clears itself when dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(activity: &'static str, objects: usize) -> Self {
        let style = ProgressStyle::with_template("{msg} {bar:30} {pos}/{len}")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(objects as u64)
            .with_style(style)
            .with_message(activity)
            .with_finish(ProgressFinish::AndClear);
        bar.tick();
        Self(bar)
    }

    /// Counts one object as done, and keeps the bar out of the way while `print` runs.
    pub fn step<T>(&self, print: impl FnOnce() -> T) -> T {
        self.0.inc(1);
        self.0.suspend(print)
    }
}

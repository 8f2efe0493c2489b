//! Output for people and for programs.
//!
//! A [`Printer`] hands each [`Entry`] to the layout that `-o` names: text, JSON or Markdown.

mod args;
mod diagnostic;
mod entry;
pub mod escape;
mod file;
mod json;
mod layout;
mod markdown;
mod printer;
mod progress;
mod settings;
mod tally;
mod text;
mod values;
mod wording;

pub use args::{Format, ReportArgs};
pub use diagnostic::{error, warning};
pub use entry::Entry;
pub use printer::Printer;
pub use progress::Progress;
pub use values::ShownValues;
pub use wording::counted;

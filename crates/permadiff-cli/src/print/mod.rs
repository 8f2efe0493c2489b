//! Output for people and for programs.
//!
//! A [`Printer`] hands each [`Entry`] to the layout that `-o` names: text, JSON or Markdown.

mod args;
mod comment;
mod diagnostic;
mod entry;
pub mod escape;
mod file;
mod json;
mod layout;
pub mod markdown;
mod next_step;
mod printer;
mod progress;
mod settings;
mod tally;
pub mod text;
mod values;
mod wording;

pub use args::{Format, ReportArgs};
pub use comment::{Comment, Section};
pub use diagnostic::{error, warning};
pub use entry::Entry;
pub use next_step::next_step;
pub use printer::Printer;
pub use progress::Progress;
pub use values::ShownValues;
pub use wording::{change_remarks, counted, own_notes, subject};

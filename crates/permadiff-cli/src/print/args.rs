//! The flags that choose the output.

/// The values of `-o` that every command has.
#[derive(clap::ValueEnum, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text,
    Json,
    Markdown,
}

/// The flags of the commands that print reports. `F` lists the values of `-o`.
#[derive(clap::Args)]
pub struct ReportArgs<F: clap::ValueEnum + Send + Sync + 'static> {
    /// The output format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: F,

    /// List each ignored difference with its reason, and show changed values whole
    #[arg(short, long)]
    pub verbose: bool,
}

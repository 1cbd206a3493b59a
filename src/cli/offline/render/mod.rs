//! Prints verdicts, reports and tables on the terminal, for every command that shows them.

mod report;
mod style;
mod table;
mod verdict;

pub use report::{print_batch_problems, print_report, print_skipped};
pub use style::{PLAIN, display_path, outcome_style, success_style, tone_style};
pub use table::{TerminalTableRow, print_table, print_table_within_width};
pub use verdict::{VerdictDetailLevel, print_run};

//! Lists the text that Beacon produced besides its log: what its commands printed, and the files
//! that it wrote. Beacon must not leave secrets there either, so checks such as the one in
//! `planted_secrets.rs` search this text.

use super::context::JudgeContext;
use crate::format::record::commands::BeaconWrittenFile;
use crate::format::record::did::RunFileLine;

/// One output stream of a `beacon` command, or the content of one file that Beacon wrote.
pub struct BeaconOutputText<'a> {
    /// What a finding calls this text: a file path, or a phrase such as ``the output of
    /// `beacon status` in after[0]``, where `after[0]` is the first entry of the scenario's `after`
    /// list.
    pub name: String,
    /// The line of the run's saved files that holds this text.
    pub place: RunFileLine,
    pub text: &'a str,
    /// The file that the text is from. `None` for the output of a command.
    pub file: Option<&'a BeaconWrittenFile>,
}

/// Returns the stdout and stderr of each `beacon` command, followed by each file that Beacon wrote.
pub fn outputs_and_files<'a>(context: &JudgeContext<'a>) -> Vec<BeaconOutputText<'a>> {
    let mut texts = Vec::new();
    for (place, command) in context.evidence.commands.iter() {
        for stream in [&command.stdout, &command.stderr] {
            texts.push(BeaconOutputText {
                name: format!("the output of {}", command.label()),
                place: *place,
                text: stream,
                file: None,
            });
        }
    }
    for (place, file) in context.evidence.written_files.iter() {
        texts.push(BeaconOutputText {
            name: file.path.clone(),
            place: *place,
            text: &file.text,
            file: Some(file),
        });
    }
    texts
}

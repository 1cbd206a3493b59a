//! The texts that Beacon left besides its log: what its commands printed, and the files that it wrote.

use super::context::JudgeContext;
use crate::format::record::commands::BeaconWrittenFile;
use crate::format::record::did::RunFileLine;

/// One output or one file.
pub struct BeaconOutputText<'a> {
    /// Such as ``the output of `beacon status` in after[0]``.
    pub name: String,
    pub place: RunFileLine,
    pub text: &'a str,
    pub file: Option<&'a BeaconWrittenFile>,
}

pub fn outputs_and_files<'a>(
    case: &JudgeContext<'a>,
) -> impl Iterator<Item = BeaconOutputText<'a>> {
    let outputs = case.evidence.commands.iter().flat_map(|(place, run)| {
        let name = format!("the output of {}", run.label());
        [&run.stdout, &run.stderr].map(|text| BeaconOutputText {
            name: name.clone(),
            place: *place,
            text,
            file: None,
        })
    });
    let files = case.evidence.written_files.iter();
    outputs.chain(files.map(|(place, file)| BeaconOutputText {
        name: file.path.clone(),
        place: *place,
        text: &file.text,
        file: Some(file),
    }))
}

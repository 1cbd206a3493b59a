//! The texts that Beacon left besides its log: what its commands printed, and the files that it wrote.

use super::case::Case;
use crate::format::record::commands::WrittenFile;
use crate::format::record::did::Place;

/// One output or one file.
pub struct Said<'a> {
    /// Such as ``the output of `beacon status` in after[0]``.
    pub name: String,
    pub place: Place,
    pub text: &'a str,
    pub file: Option<&'a WrittenFile>,
}

pub fn all<'a>(case: &Case<'a>) -> impl Iterator<Item = Said<'a>> {
    let outputs = case.evidence.commands.iter().flat_map(|(place, run)| {
        let name = format!("the output of {}", run.name());
        [&run.stdout, &run.stderr].map(|text| Said {
            name: name.clone(),
            place: *place,
            text,
            file: None,
        })
    });
    let files = case.evidence.files.iter();
    outputs.chain(files.map(|(place, file)| Said {
        name: file.path.clone(),
        place: *place,
        text: &file.text,
        file: Some(file),
    }))
}

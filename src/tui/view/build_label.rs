//! Shortens the name of the Beacon build that a run tested, for use in a narrow column.

use crate::store::history::TestedConfiguration;

/// Returns the build's label without any leading directories. `None` means that the run did not
/// record which build it tested.
pub fn short_build_label(tested: &TestedConfiguration) -> Option<String> {
    let mut label = tested.beacon_build_label()?;
    if let Some(last_slash) = label.rfind('/') {
        label.replace_range(..=last_slash, "");
    }
    Some(label)
}

//! Reads the text that Copilot CLI gives its model as the result of a shell command.

/// Returns the exit code in a result's last line, as in `<shellId: 0 completed with exit code 1>`.
/// Some versions state it nowhere else.
pub fn find_exit_code(result_text: &str) -> Option<i64> {
    let last_line = result_text.trim_end().lines().next_back()?;
    let status = last_line.strip_prefix('<')?.strip_suffix('>')?;
    let (_, digits) = status.rsplit_once(" with exit code ")?;
    digits.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_line_has_the_exit_code() {
        let printed = "<shellId: 0 completed with exit code 7>";
        let result = format!("{printed}\n<shellId: 1 completed with exit code 0>\n");
        assert_eq!(find_exit_code(&result), Some(0));
        assert_eq!(find_exit_code("<exited with exit code 3>"), Some(3));
        assert_eq!(find_exit_code("failed with exit code 3"), None);
    }
}

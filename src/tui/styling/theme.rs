//! Finds and loads the dashboard's colour themes. Some ship inside the binary, and the user can add
//! more as YAML files in the `themes` folder of the config directory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::theme_file::{RoleStyleYaml, ThemeFile};
use super::{StyleRole, StyledLine};
use crate::base::app_directories::AppDirectories;
use crate::base::error::{Result, UserError};
use crate::base::file::{read_text, spelling_suggestion};
use crate::format::scenario::{FileError, yaml};

static SHIPPED_THEME_FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/themes");

/// The shipped themes, in the order in which the theme key cycles through them.
const SHIPPED_THEME_NAMES: [&str; 5] = [
    Theme::DEFAULT,
    "dark",
    "light",
    "high-contrast",
    Theme::NO_COLOUR,
];

/// The colours and text effects to use for each [`StyleRole`].
#[derive(Clone, Debug, PartialEq)]
pub struct Theme {
    /// The name of the theme's file, without its extension.
    pub name: String,
    /// Whether to draw borders, bars and markers in ASCII even if the terminal supports Unicode.
    pub is_ascii_only: bool,
    styles: BTreeMap<StyleRole, Style>,
}

impl Theme {
    /// The name of the theme that is used unless another is chosen.
    pub const DEFAULT: &str = "default";
    /// The name of the theme that uses only text effects, such as bold and reverse video.
    pub const NO_COLOUR: &str = "no-colour";

    /// Loads the theme called `name`. It is looked up among the user's themes, then among the
    /// shipped ones, and last as the path of a file. Fails if none exists or the file is invalid.
    pub fn find(name: &str, directories: &AppDirectories) -> Result<Self> {
        let user_themes = user_theme_files(directories);
        if let Some(path) = user_themes.get(name) {
            return Ok(Self::load_file(path)?);
        }
        // The American spelling `no-color` is accepted too.
        if let Some(theme) = Self::load_shipped(&name.replace("color", "colour")) {
            return Ok(theme?);
        }
        let path = directories.expand_path(Path::new(name));
        if path.exists() {
            return Ok(Self::load_file(&path)?);
        }

        let mut known_names = SHIPPED_THEME_NAMES.to_vec();
        known_names.extend(user_themes.keys().map(String::as_str));
        Err(
            UserError::new(format!("`{name}` is neither a theme's name nor a file"))
                .with_fix(spelling_suggestion(name, &known_names)),
        )
    }

    /// Returns the theme that follows `current_name`, going through the shipped themes and then the
    /// user's. The default theme follows the last one, and any unknown name.
    pub fn next_theme_name(current_name: &str, directories: &AppDirectories) -> String {
        let user_themes = user_theme_files(directories);
        let mut names = SHIPPED_THEME_NAMES.to_vec();
        for name in user_themes.keys() {
            if !SHIPPED_THEME_NAMES.contains(&name.as_str()) {
                names.push(name);
            }
        }

        let current_index = names.iter().position(|name| *name == current_name);
        let next_name = current_index.and_then(|index| names.get(index + 1).copied());
        next_name.unwrap_or(Self::DEFAULT).to_owned()
    }

    /// Loads a theme that ships in the binary. `None` means that there is none of this name.
    pub fn load_shipped(name: &str) -> Option<Result<Self, FileError>> {
        let file = SHIPPED_THEME_FILES.get_file(format!("{name}.yaml"))?;
        Some(Self::parse_without_base(file.path(), file.contents_utf8()?))
    }

    /// Loads a user's theme file. The roles that it leaves out are taken from its base theme.
    fn load_file(path: &Path) -> Result<Self, FileError> {
        let text = read_text(path)?;
        let file: ThemeFile = yaml::parse(path, &text)?;

        let base_name = file.base.as_deref().unwrap_or(Self::DEFAULT);
        let Some(base_theme) = Self::load_shipped(base_name) else {
            let message = format!("no shipped theme is called `{base_name}`");
            return Err(
                FileError::new(path, yaml::line_of_key(&text, "base"), message)
                    .with_fix(spelling_suggestion(base_name, &SHIPPED_THEME_NAMES)),
            );
        };
        Ok(Self::from_file(path, file, base_theme?.styles))
    }

    /// Parses a theme that inherits nothing. `path` supplies its name, and is quoted in errors.
    fn parse_without_base(path: &Path, text: &str) -> Result<Self, FileError> {
        let file: ThemeFile = yaml::parse(path, text)?;
        Ok(Self::from_file(path, file, BTreeMap::new()))
    }

    /// Builds the theme in which the styles of `file` replace those in `base_styles`.
    fn from_file(path: &Path, file: ThemeFile, base_styles: BTreeMap<StyleRole, Style>) -> Self {
        let mut styles = base_styles;
        for (role, RoleStyleYaml(style)) in file.roles {
            styles.insert(role, style);
        }
        Self {
            name: theme_name_of(path),
            is_ascii_only: file.ascii,
            styles,
        }
    }

    /// Returns the style for `role`, or an empty style if the theme has none for it.
    pub fn style(&self, role: StyleRole) -> Style {
        self.styles.get(&role).copied().unwrap_or_default()
    }

    /// Converts a line to ratatui's type, replacing each role with its style.
    pub fn render_line(&self, line: &StyledLine) -> Line<'static> {
        line.spans()
            .map(|(role, text)| Span::styled(text.to_owned(), self.style(role)))
            .collect()
    }
}

fn theme_name_of(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default();
    stem.to_string_lossy().into_owned()
}

/// Returns the paths of the user's theme files, by theme name. Hidden files are ignored, and so is
/// a folder or entry that cannot be read.
fn user_theme_files(directories: &AppDirectories) -> BTreeMap<String, PathBuf> {
    let mut files = BTreeMap::new();
    let Ok(entries) = directories.config.join("themes").read_dir() else {
        return files;
    };

    for entry in entries.flatten() {
        let path = entry.path();
        let name = theme_name_of(&path);
        let is_yaml = path
            .extension()
            .is_some_and(|extension| extension == "yaml" || extension == "yml");
        if is_yaml && !name.starts_with('.') {
            files.insert(name, path);
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use ratatui::style::{Color, Modifier};
    use strum::IntoEnumIterator;

    use super::*;

    fn shipped_theme(name: &str) -> Theme {
        Theme::load_shipped(name).unwrap().unwrap()
    }

    fn parse_error(text: &str) -> String {
        let result = Theme::parse_without_base(Path::new("t.yaml"), text);
        result.unwrap_err().to_string()
    }

    #[test]
    fn every_shipped_theme_styles_every_role_and_selects_in_reverse_video() {
        assert_eq!(
            SHIPPED_THEME_FILES.files().count(),
            SHIPPED_THEME_NAMES.len()
        );
        for theme in SHIPPED_THEME_NAMES.map(shipped_theme) {
            let styled_roles = theme.styles.keys().copied();
            assert!(StyleRole::iter().eq(styled_roles), "{}", theme.name);

            let selection = theme.style(StyleRole::Selection);
            assert!(selection.add_modifier.contains(Modifier::REVERSED));
        }
    }

    #[test]
    fn the_no_colour_theme_has_no_colours() {
        for style in shipped_theme(Theme::NO_COLOUR).styles.values() {
            assert_eq!(style.fg, None);
            assert_eq!(style.bg, None);
        }
    }

    #[test]
    fn the_default_theme_keeps_the_terminals_own_text_style() {
        assert_eq!(
            shipped_theme(Theme::DEFAULT).style(StyleRole::Text),
            Style::new()
        );
    }

    #[test]
    fn a_theme_saved_by_release_0_1_still_loads() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/theme-0.1.yaml");
        let theme = Theme::load_file(&path).unwrap();

        assert!(theme.is_ascii_only);
        assert_eq!(
            theme.style(StyleRole::Pass),
            Style::new().fg(Color::Rgb(0x2a, 0xa1, 0x98)).bold()
        );
        assert_eq!(
            theme.style(StyleRole::Gap),
            Style::new().fg(Color::Indexed(208))
        );
        assert_eq!(
            theme.style(StyleRole::Text),
            shipped_theme("light").style(StyleRole::Text)
        );
    }

    #[test]
    fn a_mistake_is_reported_with_its_line_and_a_hint() {
        assert!(parse_error("roles:\n  pas: red").contains("did you mean `pass`?"));
        assert!(
            parse_error("roles:\n  pass: gren").starts_with("t.yaml:2: `gren` is not a colour")
        );
        assert!(
            parse_error("roles:\n  pass:\n    fg: #00ff00\n")
                .contains("an unquoted # starts a comment")
        );
    }

    #[test]
    fn the_theme_that_the_manual_points_to_explains_every_role() {
        let theme = include_str!("../../../themes/dark.yaml");
        for role in StyleRole::iter() {
            let key = format!("  {role}:");
            let is_explained = |line: &str| line.starts_with(&key) && line.contains(" # ");
            assert!(theme.lines().any(is_explained), "{role}");
        }
    }
}

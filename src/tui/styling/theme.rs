//! Theme files: a style for each role.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{StyleRole, StyledLine};
use crate::base::app_directories::AppDirectories;
use crate::base::error::{Result, UserError};
use crate::base::file::{read_text, spelling_suggestion};
use crate::format::scenario::{FileError, lenient, yaml};

static SHIPPED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/themes");
/// The shipped themes, in the order in which the key goes through them.
const ORDER: [&str; 5] = [
    Theme::DEFAULT,
    "dark",
    "light",
    "high-contrast",
    Theme::NO_COLOUR,
];

/// A style for each role.
#[derive(Clone, Debug, PartialEq)]
pub struct Theme {
    pub name: String,
    /// Draw with ASCII alone, whatever the locale says.
    pub is_ascii_only: bool,
    styles: BTreeMap<StyleRole, Style>,
}

impl Theme {
    pub const DEFAULT: &str = "default";
    pub const NO_COLOUR: &str = "no-colour";

    /// One of the user's themes, a shipped one, or the path of a file.
    pub fn find(name: &str, places: &AppDirectories) -> Result<Self> {
        let own = own_themes(places);
        let file = places.expand_path(Path::new(name));
        match (
            own.get(name),
            Self::load_shipped(&name.replace("color", "colour")),
        ) {
            (Some(path), _) => Ok(Self::read(path)?),
            (None, Some(theme)) => Ok(theme?),
            (None, None) if file.exists() => Ok(Self::read(&file)?),
            (None, None) => {
                let names: Vec<&str> = ORDER
                    .into_iter()
                    .chain(own.keys().map(String::as_str))
                    .collect();
                Err(UserError::new(format!("`{name}` is no theme and no file"))
                    .with_fix(spelling_suggestion(name, &names)))
            }
        }
    }

    /// The name that follows another: the shipped themes, then the user's.
    pub fn next_theme_name(name: &str, places: &AppDirectories) -> String {
        let own = own_themes(places);
        let others = own
            .keys()
            .map(String::as_str)
            .filter(|own| !ORDER.contains(own));
        ORDER
            .into_iter()
            .chain(others)
            .skip_while(|one| *one != name)
            .nth(1)
            .unwrap_or(Self::DEFAULT)
            .to_owned()
    }

    pub fn load_shipped(name: &str) -> Option<Result<Self, FileError>> {
        let file = SHIPPED.get_file(format!("{name}.yaml"))?;
        Some(Self::parse(file.path(), file.contents_utf8()?))
    }

    fn read(path: &Path) -> Result<Self, FileError> {
        let text = read_text(path)?;
        let file: ThemeFile = yaml::parse(path, &text)?;
        let base = file.base.as_deref().unwrap_or(Self::DEFAULT);
        let unknown = || {
            let what = format!("no shipped theme is called `{base}`");
            FileError::new(path, yaml::line_of_key(&text, "base"), what)
                .with_fix(spelling_suggestion(base, &ORDER))
        };
        let styles = Self::load_shipped(base).ok_or_else(unknown)??.styles;
        Ok(file.over(styles, path))
    }

    fn parse(path: &Path, text: &str) -> Result<Self, FileError> {
        Ok(yaml::parse::<ThemeFile>(path, text)?.over(BTreeMap::new(), path))
    }

    pub fn style(&self, role: StyleRole) -> Style {
        self.styles.get(&role).copied().unwrap_or_default()
    }

    pub fn render_line(&self, row: &StyledLine) -> Line<'static> {
        row.spans()
            .map(|(role, text)| Span::styled(text.to_owned(), self.style(role)))
            .collect()
    }
}

fn name_of(path: &Path) -> String {
    path.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

fn own_themes(places: &AppDirectories) -> BTreeMap<String, PathBuf> {
    let files = places
        .config
        .join("themes")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|item| item.path());
    let is_yaml = |path: &PathBuf| {
        path.extension()
            .is_some_and(|ending| ending == "yaml" || ending == "yml")
    };
    files
        .filter(is_yaml)
        .map(|path| (name_of(&path), path))
        .filter(|(name, _)| !name.starts_with('.'))
        .collect()
}

/// A theme as its file has it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a theme, with `roles`")]
struct ThemeFile {
    /// The shipped theme that styles the roles which this file leaves out.
    base: Option<String>,
    #[serde(default, deserialize_with = "lenient::flag")]
    ascii: bool,
    #[serde(default)]
    roles: BTreeMap<StyleRole, RoleStyleYaml>,
}

impl ThemeFile {
    fn over(self, mut styles: BTreeMap<StyleRole, Style>, path: &Path) -> Theme {
        styles.extend(
            self.roles
                .into_iter()
                .map(|(role, RoleStyleYaml(style))| (role, style)),
        );
        Theme {
            name: name_of(path),
            is_ascii_only: self.ascii,
            styles,
        }
    }
}

/// A style as a theme file has it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StyleAttributesYaml {
    #[serde(deserialize_with = "colour")]
    fg: Option<Color>,
    #[serde(deserialize_with = "colour")]
    bg: Option<Color>,
    #[serde(deserialize_with = "lenient::flag")]
    bold: bool,
    #[serde(deserialize_with = "lenient::flag")]
    dim: bool,
    #[serde(deserialize_with = "lenient::flag")]
    italic: bool,
    #[serde(deserialize_with = "lenient::flag")]
    underline: bool,
    #[serde(deserialize_with = "lenient::flag")]
    reverse: bool,
}

impl From<StyleAttributesYaml> for Style {
    fn from(
        StyleAttributesYaml {
            fg,
            bg,
            bold,
            dim,
            italic,
            underline,
            reverse,
        }: StyleAttributesYaml,
    ) -> Self {
        let modifiers = [
            (bold, Modifier::BOLD),
            (dim, Modifier::DIM),
            (italic, Modifier::ITALIC),
            (underline, Modifier::UNDERLINED),
            (reverse, Modifier::REVERSED),
        ];
        let add_modifier = modifiers
            .into_iter()
            .filter_map(|(wanted, modifier)| wanted.then_some(modifier))
            .collect();
        Self {
            fg,
            bg,
            add_modifier,
            ..Self::default()
        }
    }
}

fn colour<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Color>, D::Error> {
    Ok(deserializer
        .deserialize_any(ColourOrStyleVisitor {
            style_allowed: false,
        })?
        .fg)
}

/// A style as it is written: a colour alone, or [`Attributes`].
struct RoleStyleYaml(Style);

impl<'de> Deserialize<'de> for RoleStyleYaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer
            .deserialize_any(ColourOrStyleVisitor {
                style_allowed: true,
            })
            .map(Self)
    }
}

/// Reads a colour, or a whole style where one may stand.
struct ColourOrStyleVisitor {
    style_allowed: bool,
}

impl<'de> Visitor<'de> for ColourOrStyleVisitor {
    type Value = Style;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a colour such as red, 208 or \"#ff8700\"")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Style, E> {
        let wrong = |_| {
            E::custom(format!(
                "`{text}` is no colour: give a name such as red, 0 to 255, or \"#rrggbb\""
            ))
        };
        text.trim().parse::<Color>().map(Style::from).map_err(wrong)
    }

    fn visit_u64<E: de::Error>(self, index: u64) -> Result<Style, E> {
        self.visit_str(&index.to_string())
    }

    fn visit_unit<E: de::Error>(self) -> Result<Style, E> {
        Err(E::custom(
            "the colour is missing (an unquoted # starts a comment: write \"#rrggbb\")",
        ))
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Style, A::Error> {
        if !self.style_allowed {
            return Err(de::Error::invalid_type(de::Unexpected::Map, &self));
        }
        StyleAttributesYaml::deserialize(de::value::MapAccessDeserializer::new(entries))
            .map(Style::from)
    }
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    fn shipped(name: &str) -> Theme {
        Theme::load_shipped(name).unwrap().unwrap()
    }

    #[test]
    fn every_shipped_theme_styles_every_role_and_selects_in_reverse_video() {
        assert_eq!(SHIPPED.files().count(), ORDER.len());
        for theme in ORDER.map(shipped) {
            assert!(
                StyleRole::iter().eq(theme.styles.keys().copied()),
                "{}",
                theme.name
            );
            assert!(
                theme
                    .style(StyleRole::Selection)
                    .add_modifier
                    .contains(Modifier::REVERSED)
            );
        }
        assert!(
            shipped(Theme::NO_COLOUR)
                .styles
                .values()
                .all(|style| style.fg.or(style.bg).is_none())
        );
        assert_eq!(shipped(Theme::DEFAULT).style(StyleRole::Text), Style::new());
    }

    #[test]
    fn a_theme_saved_by_release_0_1_opens() {
        let theme = Theme::read(
            &Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/theme-0.1.yaml"),
        )
        .unwrap();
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
            shipped("light").style(StyleRole::Text)
        );
    }

    #[test]
    fn a_mistake_is_reported_with_its_line() {
        let complaint = |text| {
            Theme::parse(Path::new("t.yaml"), text)
                .unwrap_err()
                .to_string()
        };
        assert!(complaint("roles:\n  pas: red").contains("did you mean `pass`?"));
        assert!(complaint("roles:\n  pass: gren").starts_with("t.yaml:2: `gren` is no colour"));
        assert!(
            complaint("roles:\n  pass:\n    fg: #00ff00\n")
                .contains("an unquoted # starts a comment")
        );
    }

    #[test]
    fn the_manual_names_every_role() {
        let manual =
            std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/dashboard.md"))
                .unwrap();
        StyleRole::iter().for_each(|role| assert!(manual.contains(&format!("`{role}`")), "{role}"));
    }
}

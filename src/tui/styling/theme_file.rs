//! The YAML format of a theme file. Each role has either a colour or a map of style attributes:
//!
//! ```yaml
//! base: light
//! roles:
//!   gap: 208
//!   pass: { fg: "#2aa198", bold: true }
//! ```

use std::collections::BTreeMap;
use std::fmt;

use ratatui::style::{Color, Modifier, Style};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::StyleRole;
use crate::format::scenario::lenient;

/// The contents of a theme file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a theme, with `roles`")]
pub struct ThemeFile {
    /// The shipped theme that styles the roles which this file leaves out. `None` means the
    /// default theme.
    pub base: Option<String>,
    /// Whether to draw borders, bars and markers with ASCII characters.
    #[serde(default, deserialize_with = "lenient::flag")]
    pub ascii: bool,
    #[serde(default)]
    pub roles: BTreeMap<StyleRole, RoleStyleYaml>,
}

/// The style of one role, written either as a foreground colour or as [`StyleAttributesYaml`].
pub struct RoleStyleYaml(pub Style);

impl<'de> Deserialize<'de> for RoleStyleYaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let visitor = ColourOrStyleVisitor {
            accepts_attributes: true,
        };
        deserializer.deserialize_any(visitor).map(Self)
    }
}

/// The long form of a role's style: optional colours, and text effects that are off by default.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StyleAttributesYaml {
    #[serde(deserialize_with = "deserialize_colour")]
    fg: Option<Color>,
    #[serde(deserialize_with = "deserialize_colour")]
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
    fn from(attributes: StyleAttributesYaml) -> Self {
        let mut modifiers = Modifier::empty();
        modifiers.set(Modifier::BOLD, attributes.bold);
        modifiers.set(Modifier::DIM, attributes.dim);
        modifiers.set(Modifier::ITALIC, attributes.italic);
        modifiers.set(Modifier::UNDERLINED, attributes.underline);
        modifiers.set(Modifier::REVERSED, attributes.reverse);
        Self {
            fg: attributes.fg,
            bg: attributes.bg,
            add_modifier: modifiers,
            ..Self::default()
        }
    }
}

/// Reads the value of `fg` or `bg`, where only a colour is allowed.
fn deserialize_colour<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Color>, D::Error> {
    let visitor = ColourOrStyleVisitor {
        accepts_attributes: false,
    };
    let style = deserializer.deserialize_any(visitor)?;
    Ok(style.fg)
}

/// Reads a colour's name, palette index or hex code as a style with that foreground.
struct ColourOrStyleVisitor {
    /// Whether a map of [`StyleAttributesYaml`] is accepted as well.
    accepts_attributes: bool,
}

impl<'de> Visitor<'de> for ColourOrStyleVisitor {
    type Value = Style;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a colour such as red, 208 or \"#ff8700\"")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Style, E> {
        match text.trim().parse::<Color>() {
            Ok(colour) => Ok(Style::from(colour)),
            Err(_) => Err(E::custom(format!(
                "`{text}` is not a colour: give a name such as red, 0 to 255, or \"#rrggbb\""
            ))),
        }
    }

    fn visit_u64<E: de::Error>(self, palette_index: u64) -> Result<Style, E> {
        self.visit_str(&palette_index.to_string())
    }

    fn visit_unit<E: de::Error>(self) -> Result<Style, E> {
        Err(E::custom(
            "the colour is missing (an unquoted # starts a comment: write \"#rrggbb\")",
        ))
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Style, A::Error> {
        if !self.accepts_attributes {
            return Err(de::Error::invalid_type(de::Unexpected::Map, &self));
        }
        StyleAttributesYaml::deserialize(MapAccessDeserializer::new(entries)).map(Style::from)
    }
}

//! Puts the string literals of the changed code into JSON and into variables.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::engine::snapshot::task::SearchTarget;
use crate::engine::snapshot::variations::{
    field_paths, generator_for, set_any_field, without_fields,
};

/// Chooses literals and values at random, and changes inputs with them.
pub(super) struct LiteralMutator<'a> {
    pub target: &'a SearchTarget,
    odd_values: &'a [Value],
    pub random: Rng,
}

fn is_variable_name(text: &str) -> bool {
    let is_allowed = |character: char| {
        character.is_ascii_uppercase() || character.is_ascii_digit() || character == '_'
    };
    text.contains('_') && text.chars().all(is_allowed)
}

impl<'a> LiteralMutator<'a> {
    pub fn new(target: &'a SearchTarget, odd_values: &'a [Value]) -> Self {
        Self {
            target,
            odd_values,
            random: generator_for(&format!("{:?}", target.literals)),
        }
    }

    /// Half of the literals come from the changed lines themselves.
    pub fn choose_literal(&mut self) -> String {
        let changed = self.random.choice(&self.target.changed_literals);
        let any = self.random.choice(&self.target.literals);
        let literal = changed.filter(|_| self.random.bool()).or(any);
        literal.cloned().unwrap_or_default()
    }

    pub fn choose_value(&mut self) -> Value {
        match self.random.usize(..8) {
            0..3 => self.choose_literal().into(),
            3 => json!({ self.choose_literal(): self.choose_value() }),
            4 => json!([self.choose_value()]),
            5 => json!("some text"),
            _ => self
                .random
                .choice(self.odd_values)
                .cloned()
                .unwrap_or_default(),
        }
    }

    /// Returns a value as a variable or a line of text would hold it.
    pub fn choose_text(&mut self) -> String {
        match self.choose_value() {
            Value::String(text) => text.replace('\0', ""),
            _ => "true".to_owned(),
        }
    }

    pub fn variable_names(&self) -> Vec<&'a String> {
        self.target
            .literals
            .iter()
            .filter(|text| is_variable_name(text))
            .collect()
    }

    /// Removes a field, gives it another value, moves it one level down, or puts a literal in.
    pub fn damage_json(&mut self, json: &mut Value) {
        let paths = field_paths(json);
        match self.random.usize(..5) {
            0 => *json = without_fields(json, self.random.choice(paths).as_slice()),
            1 => set_any_field(json, &paths, self.choose_value(), &mut self.random),
            2 => {
                let path = self.random.choice(paths).filter(|_| self.random.bool());
                if let Some(field) = json.pointer_mut(&path.unwrap_or_default()) {
                    *field = json!({ self.choose_literal(): field.take() });
                }
            }
            _ => self.mutate_json(json),
        }
    }

    /// Makes a literal the value of a field, or the key of a new one.
    pub fn mutate_json(&mut self, json: &mut Value) {
        let literal = self.choose_literal();
        let mut paths = field_paths(json);
        if self.random.bool() {
            paths.retain(|path| json.pointer(path).is_some_and(Value::is_string));
            set_any_field(json, &paths, literal.into(), &mut self.random);
            return;
        }
        paths.retain(|path| json.pointer(path).is_some_and(Value::is_object));
        paths.push(String::new());
        let object = self
            .random
            .choice(&paths)
            .and_then(|path| json.pointer_mut(path));
        if let Some(Value::Object(members)) = object {
            members.insert(literal, self.choose_value());
        }
    }
}

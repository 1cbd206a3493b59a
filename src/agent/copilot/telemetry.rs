//! Copilot CLI's OpenTelemetry spans.

use super::tools::tool_use;
use crate::agent::reading::{by_convention, embedded, optional_text, standard_usage};
use crate::format::record::Kind;
use crate::format::record::json::items;
use crate::format::record::otlp::{Attributes, Entry, Signal};
use crate::format::record::sent::{ARGUMENTS, Detail, Meaning, SentCall};

const INPUT: &str = "gen_ai.tool.call.arguments";

pub fn read(entry: &Entry) -> Meaning {
    let attributes = &entry.attributes;
    let mut meaning = Meaning {
        agent_version: attributes.text("service.version"),
        ..by_convention(entry, "")
    };
    meaning.name = attributes
        .text("gen_ai.operation.name")
        .unwrap_or(meaning.name);
    let is_users = attributes.text("github.copilot.initiator").as_deref() == Some("user");
    match (entry.envelope.signal, meaning.name.as_str()) {
        // Beacon's documented choice: its metrics are noise.
        (Signal::Metrics, _) => Meaning {
            is_chatter: true,
            ..meaning
        },
        (_, "execute_tool") => Meaning {
            kind: Kind::Result,
            detail: Detail::Call(Box::new(call(attributes))),
            ..meaning
        },
        // It has no record of a prompt but the request that first carries it.
        (_, "chat") if is_users => Meaning {
            kind: Kind::Prompt,
            detail: Detail::Prompt(prompt(attributes)),
            usage: standard_usage(attributes),
            ..meaning
        },
        (_, "chat") => Meaning {
            kind: Kind::Request,
            usage: standard_usage(attributes),
            ..meaning
        },
        _ => meaning,
    }
}

fn prompt(attributes: &Attributes) -> Option<String> {
    let messages = embedded(attributes, "gen_ai.input.messages");
    optional_text(
        &items(&messages)
            .iter()
            .rfind(|message| message["role"] == "user")?["parts"][0]["content"],
    )
}

fn call(attributes: &Attributes) -> SentCall {
    let (exit_code, error_type) = (
        attributes
            .number("process.exit.code")
            .map(|code| code as i64),
        attributes.text("error.type"),
    );
    SentCall {
        id: attributes.text("gen_ai.tool.call.id"),
        tool: tool_use(
            &attributes.text("gen_ai.tool.name").unwrap_or_default(),
            &embedded(attributes, INPUT),
        ),
        command_forms: attributes
            .text(INPUT)
            .map(|arguments| (ARGUMENTS, arguments))
            .into_iter()
            .collect(),
        failed: Some(error_type.is_some() || exit_code.is_some_and(|code| code != 0)),
        error_type,
        exit_code,
        ..SentCall::default()
    }
}

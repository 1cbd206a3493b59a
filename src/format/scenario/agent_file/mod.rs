//! Agent files, `agents/NAME.yaml` beside the scenarios. Each says where an agent is downloaded
//! from, how it is started, and which of its tools performs each step of a script.

mod definition;
mod load;
pub mod template;
mod tools;
mod validate;

pub use definition::{AgentFile, ModelApi, PROMPT_PLACEHOLDER};
pub use load::{
    ALL_AGENTS_KEYWORD, BUILT_IN_AGENTS, LoadedAgentFiles, is_agent_name, is_copy_of_shipped_file,
    shipped_agent_files,
};
pub use tools::AgentTools;
pub use validate::is_npm_package_name;

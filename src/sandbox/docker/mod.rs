//! The `docker` provider.

use std::sync::Arc;

use super::Provider;
use crate::places::Places;
use crate::problem::{Problem, Result};

pub async fn open(_image: Option<&str>, _places: &Places) -> Result<Arc<dyn Provider>> {
    Err(Problem::new("the docker provider is not built yet").fix("use --provider native"))
}

//! Works out which packages an agent depends on, and where in `node_modules` each belongs.
//!
//! The guest has no network and the host may have no Node, so npm itself cannot do it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use futures_util::{StreamExt, stream};
use nodejs_semver::{Range, Version};

use super::registry::{NpmPackageMetadata, NpmRegistry, NpmVersionMetadata};
use crate::base::error::{Result, UserError};
use crate::format::scenario::agent_file::is_npm_package_name;

/// How many requests the registry is sent at once.
pub const PARALLEL_REQUESTS: usize = 12;
/// Packages that need ever other versions of each other would otherwise nest without end.
const MAX_PACKAGES: usize = 5000;

/// One version of a package, at one place in the tree.
#[derive(Clone)]
pub struct PlacedPackage {
    /// Its name in the registry, which differs from its folder's if it was given an alias.
    pub name: String,
    pub version: String,
    pub metadata: NpmVersionMetadata,
}

/// The packages by their folders. The agent's own package has the empty path.
pub type DependencyTree = BTreeMap<PathBuf, PlacedPackage>;

/// One package's need of another.
struct NpmDependency {
    /// The folder of the package that has the need.
    dependent: PathBuf,
    /// The name under which that package imports the other.
    import_name: String,
    package_name: String,
    /// A range of versions, or a tag.
    wanted: String,
    is_optional: bool,
}

/// Returns `root` with all that it needs on Linux. `cpu` is npm's name for the architecture.
pub async fn resolve_dependencies(
    registry: &NpmRegistry,
    root: PlacedPackage,
    cpu: &str,
) -> Result<DependencyTree> {
    let mut resolver = DependencyResolver {
        cpu,
        metadata_by_name: BTreeMap::new(),
        tree: DependencyTree::from([(PathBuf::new(), root)]),
    };

    // Going level by level gives the top of the tree to the packages that are nearest to the root.
    let mut new_folders = vec![PathBuf::new()];
    while !new_folders.is_empty() {
        let mut dependencies = Vec::new();
        for folder in new_folders.drain(..) {
            dependencies.extend(list_dependencies(&folder, &resolver.tree[&folder].metadata));
        }
        resolver.fetch_metadata(registry, &dependencies).await;

        for dependency in dependencies {
            match resolver.place(&dependency) {
                Ok(folder) => new_folders.extend(folder),
                Err(_) if dependency.is_optional => {}
                Err(error) => {
                    let name = &dependency.package_name;
                    return Err(
                        error.with_context(format!("it needs {name}@{}", dependency.wanted))
                    );
                }
            }
        }
        if resolver.tree.len() > MAX_PACKAGES {
            return Err(UserError::new(format!(
                "it needs over {MAX_PACKAGES} packages"
            )));
        }
    }
    Ok(resolver.tree)
}

fn list_dependencies(folder: &Path, metadata: &NpmVersionMetadata) -> Vec<NpmDependency> {
    let mut wanted_by_name = metadata.peer_dependencies.clone();
    wanted_by_name.retain(|name, _| metadata.peer_dependencies_meta[name]["optional"] != true);
    wanted_by_name.extend(metadata.dependencies.clone());
    wanted_by_name.extend(metadata.optional_dependencies.clone());
    wanted_by_name.retain(|name, _| !metadata.bundle_dependencies.contains(name));

    let mut dependencies = Vec::new();
    for (import_name, specifier) in wanted_by_name {
        let (package_name, wanted) = match specifier.strip_prefix("npm:") {
            Some(alias) => match alias.rsplit_once('@') {
                Some((name, range)) if !name.is_empty() => (name, range),
                _ => (alias, "*"),
            },
            None => (import_name.as_str(), specifier.as_str()),
        };
        dependencies.push(NpmDependency {
            dependent: folder.to_owned(),
            package_name: package_name.to_owned(),
            wanted: if wanted.is_empty() { "*" } else { wanted }.to_owned(),
            is_optional: metadata.optional_dependencies.contains_key(&import_name),
            import_name,
        });
    }
    dependencies
}

/// The tree so far, and what the registry has said.
struct DependencyResolver<'a> {
    cpu: &'a str,
    metadata_by_name: BTreeMap<String, Result<NpmPackageMetadata>>,
    tree: DependencyTree,
}

impl DependencyResolver<'_> {
    async fn fetch_metadata(&mut self, registry: &NpmRegistry, dependencies: &[NpmDependency]) {
        let mut names = BTreeSet::new();
        for NpmDependency { package_name, .. } in dependencies {
            if is_npm_package_name(package_name)
                && !self.metadata_by_name.contains_key(package_name)
            {
                names.insert(package_name.clone());
            }
        }
        let requests = stream::iter(names).map(async |name| {
            let metadata = registry.fetch_metadata(&name).await;
            (name, metadata)
        });
        let answers: Vec<_> = requests.buffer_unordered(PARALLEL_REQUESTS).collect().await;
        self.metadata_by_name.extend(answers);
    }

    /// Meets one dependency. Returns the folder of the package that was added, if one was needed.
    fn place(&mut self, dependency: &NpmDependency) -> Result<Option<PathBuf>> {
        if !is_npm_package_name(&dependency.import_name) {
            return Err(UserError::new("that is not the name of a package"));
        }
        let folder_under =
            |parent: &Path| parent.join("node_modules").join(&dependency.import_name);

        // Node looks in the package's own `node_modules`, and then in each one above it.
        let mut parents = dependency.dependent.ancestors();
        let nearest = parents.find_map(|parent| self.tree.get(&folder_under(parent)));
        let folder = match nearest {
            Some(placed) if meets(placed, dependency) => return Ok(None),
            Some(_) => folder_under(&dependency.dependent),
            None => folder_under(Path::new("")),
        };

        let package = self.choose_version(dependency)?;
        if dependency.is_optional && !self.runs_in_guest(&package) {
            return Ok(None);
        }
        self.tree.insert(folder.clone(), package);
        Ok(Some(folder))
    }

    /// Like npm, prefers the version that is tagged `latest`, and then the highest that fits.
    fn choose_version(&self, dependency: &NpmDependency) -> Result<PlacedPackage> {
        let Some(metadata) = self.metadata_by_name.get(&dependency.package_name) else {
            return Err(UserError::new("that is not the name of a package"));
        };
        let metadata = metadata.as_ref().map_err(UserError::clone)?;

        let mut candidates = Vec::from_iter(metadata.tags.get(&dependency.wanted));
        if let Ok(range) = Range::parse(&dependency.wanted) {
            let latest = metadata.tags.get("latest");
            let mut fitting = Vec::new();
            for number in metadata.version_numbers() {
                if let Ok(version) = Version::parse(number)
                    && range.satisfies(&version)
                {
                    fitting.push((Some(number) == latest, version, number));
                }
            }
            fitting.sort();
            candidates.extend(fitting.into_iter().rev().map(|(_, _, number)| number));
        }

        for number in candidates {
            if let Some(metadata) = metadata.version(number) {
                return Ok(PlacedPackage {
                    name: dependency.package_name.clone(),
                    version: number.clone(),
                    metadata,
                });
            }
        }
        let error = UserError::new("your npm registry has no such version");
        Err(error.with_fix(
            "use another version of the agent; git and file dependencies cannot be installed",
        ))
    }

    fn runs_in_guest(&self, package: &PlacedPackage) -> bool {
        let metadata = &package.metadata;
        // The abbreviated metadata may lack `libc`.
        let is_for_musl = package.name.ends_with("-musl") || package.name.contains("linuxmusl");
        allows(&metadata.os, "linux")
            && allows(&metadata.cpu, self.cpu)
            && allows(&metadata.libc, "glibc")
            && !is_for_musl
    }
}

fn meets(placed: &PlacedPackage, dependency: &NpmDependency) -> bool {
    let is_in_range = match (
        Version::parse(&placed.version),
        Range::parse(&dependency.wanted),
    ) {
        (Ok(version), Ok(range)) => range.satisfies(&version),
        // Any version meets a tag.
        _ => true,
    };
    placed.name == dependency.package_name && is_in_range
}

/// Whether a list such as `os` allows a value. An item that starts with `!` excludes one.
fn allows(list: &[String], value: &str) -> bool {
    let is_excluded = list
        .iter()
        .any(|item| item.strip_prefix('!') == Some(value));
    let only_excludes = list.iter().all(|item| item.starts_with('!'));
    !is_excluded && (only_excludes || list.iter().any(|item| item == value))
}

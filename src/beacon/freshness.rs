//! Whether a checkout's binary was built from the sources beside it.
//!
//! Dates decide the first time a binary is seen. From then on we know the content of its sources,
//! so switching branches and back is no change, and a deleted file is one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::Part;
use super::checkout::Checkout;
use super::release::Provenance;
use crate::base::cache::{self, Cached, Stamp};
use crate::sandbox::Arch;

const FILES_NAMED: usize = 3;

/// Whether a binary was built from the sources that are there now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Freshness {
    Fresh,
    Stale(String),
    /// It was rebuilt from changed sources, and came out the same.
    Unchanged(String),
    Unknowable(String),
}

impl Freshness {
    pub fn warning(&self, part: Part) -> Option<String> {
        match self {
            Self::Fresh => None,
            Self::Stale(files) => Some(format!("{part} is stale: it was not built from the present {files}")),
            Self::Unchanged(files) => Some(format!(
                "{part} has the same hash as before {files} changed, so its build may read another checkout"
            )),
            Self::Unknowable(reason) => Some(format!("whether {part} matches its sources is unknowable: {reason}")),
        }
    }
}

/// One source file, as it was last seen.
#[derive(Clone, Serialize, Deserialize)]
struct Source {
    stamp: Stamp,
    modified: SystemTime,
    sha256: String,
}

type Sources = BTreeMap<String, Source>;

/// Go code for Linux, its module files, and the kinds of file that it embeds.
pub fn is_source(part: Part, path: &str) -> bool {
    let embedded = ["html", "css", "js", "ts", "json", "tmpl", "toml", "conf", "sh", "py", "svg", "png", "txt", "xml"];
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    Checkout::source_folders(part).iter().any(|folder| Path::new(path).starts_with(folder))
        && !path.split('/').any(is_skipped)
        && !["_test.go", "_windows.go", "_darwin.go"].iter().any(|end| path.ends_with(end))
        && (["go", "mod", "sum", "yaml", "yml"].contains(&extension)
            || (part == Part::Cli && embedded.contains(&extension)))
}

fn is_skipped(name: &str) -> bool {
    name.starts_with('.') || ["dist", "testdata", "node_modules"].contains(&name)
}

fn sources(root: &Path, part: Part, known: Option<&Sources>) -> std::io::Result<Sources> {
    let mut found = Sources::new();
    let mut folders: Vec<String> = Checkout::source_folders(part)
        .iter()
        .filter(|folder| root.join(folder).is_dir())
        .map(|&folder| folder.into())
        .collect();
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(root.join(&folder))? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let path = format!("{folder}/{name}");
            if entry.file_type()?.is_dir() {
                folders.extend((!is_skipped(&name)).then_some(path));
            } else if is_source(part, &path) {
                let file = entry.path().metadata()?;
                let stamp = Stamp::of(&file);
                let source = match known.and_then(|known| known.get(&path)).filter(|known| known.stamp == stamp) {
                    Some(known) => known.clone(),
                    None => Source {
                        stamp,
                        modified: file.modified()?,
                        sha256: cache::sha256(std::fs::read(entry.path())?),
                    },
                };
                found.insert(path, source);
            }
        }
    }
    Ok(found)
}

/// Changes with the content of any of a part's sources.
pub fn digest(checkout: &Checkout, part: Part) -> std::io::Result<String> {
    let lines =
        sources(&checkout.root, part, None)?.into_iter().map(|(path, source)| format!("{path} {}\n", source.sha256));
    Ok(cache::sha256(lines.collect::<String>()))
}

/// The folders of a part's Go packages.
pub fn packages(checkout: &Checkout, part: Part) -> Vec<String> {
    let files =
        sources(&checkout.root, part, None).unwrap_or_default().into_keys().filter(|path| path.ends_with(".go"));
    files.filter_map(|path| Some(path.rsplit_once('/')?.0.to_owned())).collect()
}

/// Whether a checkout's own binary is there, and was built from the sources beside it.
pub fn is_fresh(checkout: &Checkout, part: Part, arch: Arch, cache: &Path) -> bool {
    let path = checkout.binary(part, arch);
    cache::snapshot(cache, &path)
        .is_ok_and(|copy| Subject { checkout, part, path, copy: &copy }.freshness(cache) == Freshness::Fresh)
}

fn named(files: &[impl AsRef<str>]) -> String {
    let first: Vec<&str> = files.iter().take(FILES_NAMED).map(AsRef::as_ref).collect();
    match files.len().saturating_sub(FILES_NAMED) {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

/// A Go binary names the files of its packages, and any edit to those changes its build id.
fn is_compiled_in(binary: &[u8], file: &str, sources: &Sources) -> bool {
    let package = Path::new(file).parent();
    let siblings = sources.keys().map(String::as_str).filter(|other| Path::new(other).parent() == package);
    let mentioned = |path: &str| {
        let start = path.rmatch_indices('/').nth(1).map_or(0, |(slash, _)| slash);
        memchr::memmem::find(binary, &path.as_bytes()[start..]).is_some()
    };
    file.ends_with(".go") && siblings.chain([file]).any(mentioned)
}

fn against_release(checkout: &Checkout, part: Part, tag: &str) -> Freshness {
    let Some(mut changed) = checkout.changed_since(&format!("refs/tags/{tag}")) else {
        return Freshness::Unknowable(format!("it is release {tag}, a tag that this clone lacks"));
    };
    changed.retain(|path| is_source(part, path));
    if changed.is_empty() {
        Freshness::Fresh
    } else {
        Freshness::Stale(format!("{} (it is release {tag})", named(&changed)))
    }
}

/// A binary of a checkout, with the copy of it that will be tested.
pub struct Subject<'a> {
    pub checkout: &'a Checkout,
    pub part: Part,
    pub path: PathBuf,
    pub copy: &'a Cached,
}

impl Subject<'_> {
    pub fn freshness(&self, cache: &Path) -> Freshness {
        if let Some(tag) = Provenance::of(&self.path) {
            return against_release(self.checkout, self.part, &tag);
        }
        self.compare(cache).unwrap_or_else(|error| Freshness::Unknowable(format!("cannot read them: {error}")))
    }

    fn compare(&self, cache: &Path) -> std::io::Result<Freshness> {
        let note = cache.join("sources").join(cache::sha256(format!("{}\n{}", self.path.display(), self.copy.sha256)));
        let known: Option<Sources> = cache::recall(&note);
        let now = sources(&self.checkout.root, self.part, known.as_ref())?;
        if now.is_empty() {
            return Ok(Freshness::Unknowable("the checkout has none".into()));
        }
        let built = self.path.metadata()?.modified()?;
        let newer = |path: &&String| now.get(*path).is_none_or(|source| source.modified > built);
        let changed: Vec<&String> = match &known {
            Some(known) => {
                let edited =
                    now.iter().filter(|(path, source)| known.get(*path).is_none_or(|old| old.sha256 != source.sha256));
                edited.map(|(path, _)| path).chain(known.keys().filter(|path| !now.contains_key(*path))).collect()
            }
            None => now.keys().filter(newer).collect(),
        };
        // A deletion has no date, but a binary written since we took our note was rebuilt.
        let rebuilt = note.metadata().and_then(|note| note.modified()).is_ok_and(|noted| built >= noted);
        if changed.iter().any(|path| newer(path) && now.contains_key(*path)) || (!changed.is_empty() && !rebuilt) {
            return Ok(Freshness::Stale(named(&changed)));
        }
        if !changed.is_empty() {
            let binary = std::fs::read(&self.copy.path)?;
            let ignored: Vec<_> = changed.iter().filter(|path| is_compiled_in(&binary, path, &now)).collect();
            if !ignored.is_empty() {
                return Ok(Freshness::Unchanged(named(&ignored)));
            }
        }
        if known.is_none() || !changed.is_empty() {
            let _ = cache::remember(&note, &now);
        }
        Ok(Freshness::Fresh)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const WRITER: &str = "collector-builder/exporter/writer.go";
    const SHARED: &str = "pkg/asymptoteobserve/privacy.go";

    struct Bench {
        folder: tempfile::TempDir,
        clock: SystemTime,
    }

    impl Bench {
        fn new() -> Self {
            let mut bench = Self { folder: tempfile::tempdir().unwrap(), clock: SystemTime::now() };
            bench.write(WRITER, "one");
            bench.write(SHARED, "one");
            bench.build("first");
            assert_eq!(bench.freshness(), Freshness::Fresh);
            bench
        }

        fn checkout(&self) -> Checkout {
            Checkout { root: self.folder.path().to_owned() }
        }

        fn write(&mut self, path: impl AsRef<Path>, content: &str) {
            let path = self.folder.path().join(path);
            crate::base::host::write_atomically(&path, content.as_bytes()).unwrap();
            self.clock += Duration::from_secs(60);
            std::fs::File::open(path).unwrap().set_modified(self.clock).unwrap();
        }

        fn build(&mut self, id: &str) {
            self.write(self.checkout().binary(Part::Collector, Arch::Amd64), &format!("{id} /{WRITER} /{SHARED}"));
        }

        fn freshness(&self) -> Freshness {
            let (checkout, cache) = (self.checkout(), self.folder.path().join("cache"));
            let path = checkout.binary(Part::Collector, Arch::Amd64);
            let copy = cache::snapshot(&cache, &path).unwrap();
            Subject { checkout: &checkout, part: Part::Collector, path, copy: &copy }.freshness(&cache)
        }
    }

    #[test]
    fn an_edit_is_stale_until_it_is_built_or_undone() {
        let mut bench = Bench::new();
        bench.write(SHARED, "two");
        assert_eq!(bench.freshness(), Freshness::Stale(SHARED.into()));
        bench.write(SHARED, "one");
        bench.write("collector-builder/exporter/writer_test.go", "a test");
        assert_eq!(bench.freshness(), Freshness::Fresh);
        bench.write(SHARED, "two");
        bench.build("second");
        assert_eq!(bench.freshness(), Freshness::Fresh);
        std::fs::remove_file(bench.folder.path().join(WRITER)).unwrap();
        assert_ne!(bench.freshness(), Freshness::Fresh);
    }

    #[test]
    fn a_rebuild_that_ignored_an_edit_is_not_fresh_unless_the_file_is_not_part_of_it() {
        let mut bench = Bench::new();
        bench.write("pkg/asymptoteobserve/unused/rules.go", "new");
        bench.build("first");
        assert_eq!(bench.freshness(), Freshness::Fresh);
        bench.write(WRITER, "two");
        bench.build("first");
        assert_eq!(bench.freshness(), Freshness::Unchanged(WRITER.into()));
    }

    #[test]
    fn a_release_whose_tag_is_unknown_is_unknowable() {
        let bench = Bench::new();
        Provenance::record(&bench.checkout().binary(Part::Collector, Arch::Amd64), "v9.9.9").unwrap();
        assert!(matches!(bench.freshness(), Freshness::Unknowable(reason) if reason.contains("v9.9.9")));
    }
}

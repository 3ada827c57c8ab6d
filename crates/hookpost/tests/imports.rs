//! Inside each crate, sibling modules import in one direction. Cargo does the same for the crates.
//!
//! A module's own file counts as a sibling of its children, so a child can't import an item that is
//! defined in a parent which uses that child. An import through a re-export counts as an import of
//! the module that defines the item. Test code and the inside of macro calls are not examined.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use syn::visit::{self, Visit};

/// A path from the crate's root, such as `["console", "view"]`.
type ModulePath = Vec<String>;

/// What one source file defines and mentions. Paths are as written.
#[derive(Default)]
struct Module {
    defined: BTreeSet<String>,
    mentioned: Vec<Vec<String>>,
    reexported: Vec<Vec<String>>,
}

impl Module {
    fn parse(source: &str) -> Self {
        let mut module = Self::default();
        module.visit_file(&syn::parse_file(source).unwrap());
        module
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &syn::Item) {
        use syn::Item::*;
        let name = match item {
            Mod(module) if module.ident == "tests" => return,
            Const(item) => Some(&item.ident),
            Enum(item) => Some(&item.ident),
            Fn(item) => Some(&item.sig.ident),
            Static(item) => Some(&item.ident),
            Struct(item) => Some(&item.ident),
            Trait(item) => Some(&item.ident),
            Type(item) => Some(&item.ident),
            _ => None,
        };
        self.defined.extend(name.map(ToString::to_string));
        visit::visit_item(self, item);
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        let paths = paths_in(&item.tree);
        if !matches!(item.vis, syn::Visibility::Inherited) {
            self.reexported.extend(paths.clone());
        }
        self.mentioned.extend(paths);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.mentioned.push(path.segments.iter().map(|part| part.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }
}

fn paths_in(tree: &syn::UseTree) -> Vec<Vec<String>> {
    match tree {
        syn::UseTree::Path(path) => paths_in(&path.tree)
            .into_iter()
            .map(|rest| [vec![path.ident.to_string()], rest].concat())
            .collect(),
        syn::UseTree::Name(name) => vec![vec![name.ident.to_string()]],
        syn::UseTree::Rename(rename) => vec![vec![rename.ident.to_string()]],
        syn::UseTree::Glob(_) => vec![vec!["*".into()]],
        syn::UseTree::Group(group) => group.items.iter().flat_map(paths_in).collect(),
    }
}

#[derive(Default)]
struct Crate(BTreeMap<ModulePath, Module>);

impl Crate {
    fn read_folder(&mut self, folder: &Path, parent: &[String]) {
        for file in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            let name = file.file_stem().unwrap().to_str().unwrap();
            let path = match name {
                "bin" | "main" | "tests" => continue,
                "lib" | "mod" => parent.to_vec(),
                _ => [parent, &[name.into()]].concat(),
            };
            if file.is_dir() {
                self.read_folder(&file, &path);
            } else if file.extension().is_some_and(|extension| extension == "rs") {
                self.0.insert(path, Module::parse(&std::fs::read_to_string(&file).unwrap()));
            }
        }
    }

    /// Returns the module that defines what `path` names in module `from`, if it is in this crate.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<ModulePath> {
        let mut module = from.to_vec();
        for (index, part) in path.iter().enumerate() {
            let child = [&module[..], std::slice::from_ref(part)].concat();
            match part.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                _ if self.0.contains_key(&child) => module = child,
                _ if index == 0 => return None,
                item => return self.definer(module, item),
            }
        }
        Some(module)
    }

    fn definer(&self, module: ModulePath, item: &str) -> Option<ModulePath> {
        let reexported = &self.0[&module].reexported;
        let ending_in = |name: &str| -> Vec<_> {
            reexported.iter().filter(|path| path.last().unwrap() == name).collect()
        };
        if let ([path], true) = (&ending_in(item)[..], item != "*") {
            return self.resolve(&module, path);
        }
        let through_glob = ending_in("*")
            .into_iter()
            .filter_map(|glob| {
                self.resolve(&module, &[&glob[..glob.len() - 1], &[item.into()]].concat())
            })
            .find(|found| self.0[found].defined.contains(item));
        through_glob.or(Some(module))
    }

    /// Returns each import that is part of a cycle between siblings.
    fn cyclic_imports(&self) -> Vec<String> {
        let mut imports = BTreeMap::new();
        for (from, module) in &self.0 {
            for path in &module.mentioned {
                let Some(to) = self.resolve(from, path).filter(|to| to != from) else { continue };
                let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
                let sibling = |path: &[String]| path[..path.len().min(shared + 1)].to_vec();
                let example = format!("crate::{} uses {}", from.join("::"), path.join("::"));
                imports.insert((sibling(from), sibling(&to)), example);
            }
        }
        let reaches = |start: &ModulePath, goal: &ModulePath| {
            let (mut seen, mut todo) = (BTreeSet::new(), vec![start]);
            while let Some(next) = todo.pop() {
                let targets = imports.keys().filter(|(from, _)| from == next).map(|(_, to)| to);
                todo.extend(targets.filter(|&to| seen.insert(to)));
            }
            seen.contains(goal)
        };
        let cyclic = imports.iter().filter(|((from, to), _)| reaches(to, from));
        cyclic.map(|(_, example)| example.clone()).collect()
    }
}

#[test]
fn no_crate_has_an_import_cycle() {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let mut found = Vec::new();
    for folder in crates.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let mut source = Crate::default();
        source.read_folder(&folder.join("src"), &[]);
        assert!(source.0.len() > 1, "no modules were found in {folder:?}");
        let name = folder.file_name().unwrap().display();
        found.extend(source.cyclic_imports().iter().map(|import| format!("{name}: {import}")));
    }
    assert!(found.is_empty(), "these imports form cycles:\n{}", found.join("\n"));
}

#[test]
fn a_cycle_is_found_through_children_and_reexports() {
    let cycles = |inner: &str| {
        let files = [
            ("", "pub use b::*; pub use c::C; pub struct Root;"),
            ("a", "pub use inner::A;"),
            ("a inner", inner),
            ("b", "use crate::a::A; pub struct B;"),
            ("c", "pub struct C;"),
        ];
        let module = |(path, source): (&str, &str)| {
            (path.split_whitespace().map(Into::into).collect(), Module::parse(source))
        };
        Crate(files.map(module).into()).cyclic_imports().len()
    };
    assert_eq!(cycles("pub struct A(crate::C);"), 0);
    assert_eq!(cycles("pub struct A(crate::B);"), 2);
    assert_eq!(cycles("use super::super::{b::B, C}; pub struct A;"), 2);
    assert_eq!(cycles("pub struct A(crate::Root);"), 3);
}

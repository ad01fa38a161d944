//! Finds the functions and macros in a header that clang has preprocessed.

use anyhow::{Context, Result};

/// A function, or a macro with parameters.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub name: String,
    pub result: Option<String>,
    pub parameters: Vec<Parameter>,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    /// A macro's has one only if the macro starts by copying it to a variable.
    pub ty: Option<String>,
    /// Whether a function insists on a constant.
    pub is_constant: bool,
}

/// `preprocessed` is the output of `-E -dD`. Only what is in one of the `files` counts.
pub fn parse(preprocessed: &str, files: &[&str]) -> Result<Vec<Declaration>> {
    let (mut declarations, mut code, mut is_wanted) = (Vec::new(), String::new(), false);
    for line in preprocessed.lines() {
        if let Some(marker) = line.strip_prefix("# ") {
            is_wanted = files.iter().any(|file| marker.contains(&format!("/{file}\"")));
        } else if let Some(name) = line.strip_prefix("#undef ") {
            declarations.retain(|it: &Declaration| it.name != name);
        } else if let Some(definition) = line.strip_prefix("#define ").filter(|_| is_wanted) {
            declarations.extend(of_macro(definition));
        } else if is_wanted && !line.starts_with('#') {
            code.extend([line, " "]);
        }
    }
    for head in heads(&code).into_iter().filter(|head| !head.contains("typedef ")) {
        if without_attributes(head).contains('(') {
            declarations.push(of_function(head).with_context(|| format!("cannot read `{head}`"))?);
        }
    }
    Ok(declarations)
}

fn of_macro(definition: &str) -> Option<Declaration> {
    let (name, rest) = definition.split_once('(').filter(|it| !it.0.contains(' '))?;
    let (names, body) = rest.split_once(')')?;
    let statements = || body.split([';', '{']).map(|it| it.split_whitespace().collect::<Vec<_>>());
    let parameter = |name: &str| Parameter {
        name: name.into(),
        ty: statements().find_map(|words| match words[..] {
            [ty, _, "=", source] if source == name => Some(ty.into()),
            _ => None,
        }),
        is_constant: false,
    };
    let result = statements().find_map(|words| match words[..] {
        [ty, variable] if variable.starts_with("__ret") => Some(ty.into()),
        _ => None,
    });
    Some(Declaration {
        name: name.into(),
        result,
        parameters: list(names).map(parameter).collect(),
    })
}

fn of_function(head: &str) -> Option<Declaration> {
    let plain = without_attributes(head).replace("static ", "").replace("__inline__ ", "");
    let (start, rest) = plain.split_once('(')?;
    let (result, name) = type_and_name(start)?;
    let parameter = |text| {
        let (ty, name) = type_and_name(text)?;
        let is_constant = head.contains(&format!("__builtin_constant_p({name})"));
        Some(Parameter { name, ty: Some(ty), is_constant })
    };
    let parameters = list(rest.split_once(')')?.0).map(parameter).collect::<Option<_>>()?;
    Some(Declaration { name, result: Some(result), parameters })
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !matches!(*item, "" | "void"))
}

fn type_and_name(text: &str) -> Option<(String, String)> {
    let (ty, name) = text.trim().split_at(text.trim().rfind([' ', '*'])? + 1);
    Some((ty.trim().into(), name.into()))
}

/// Each declaration, up to its body or its semicolon.
fn heads(code: &str) -> Vec<&str> {
    let (mut heads, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, mark) in code.match_indices(['{', '}', ';']) {
        if depth == 0 {
            heads.push(&code[start..at]);
        }
        depth += i32::from(mark == "{") - i32::from(mark == "}");
        start = at + 1;
    }
    heads
}

fn without_attributes(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some((before, attribute)) = text.split_once("__attribute__") {
        let mut depth = 0;
        let end = attribute.find(|mark| {
            depth += i32::from(mark == '(') - i32::from(mark == ')');
            depth == 0 && mark == ')'
        });
        plain += before;
        text = end.map_or("", |end| &attribute[end + 1..]);
    }
    plain + text
}

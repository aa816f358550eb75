//! Writes parsed records as Rust.

use std::collections::HashMap;
use std::fmt::Write;

use anyhow::{Context, Result};

use super::schema::{Field, Record, Type};

/// The Rust type of each record so far, with its lifetime if it borrows.
type Known<'a> = HashMap<&'a str, String>;

pub fn records(records: &[Record], foreign: &[&str]) -> Result<String> {
    let mut out = String::new();
    let mut known = Known::from_iter(foreign.iter().map(|name| (*name, (*name).to_owned())));
    for record in records {
        let ty = emit(&mut out, record, &known).with_context(|| format!("in class {}", record.name))?;
        known.insert(&record.name, ty);
    }
    Ok(out)
}

fn emit(out: &mut String, record: &Record, known: &Known) -> Result<String> {
    let types: Vec<String> = record
        .fields
        .iter()
        .map(|field| field_type(field, record.doc.owned, known))
        .collect::<Result<_>>()?;
    let names: Vec<String> = record.fields.iter().map(|field| snake_case(&field.name)).collect();
    let each =
        |piece: fn(&str) -> String, glue| names.iter().map(|n| piece(n)).collect::<Vec<_>>().join(glue);
    let name = &record.name;
    let borrows = types.iter().any(|ty| ty.contains("'a"));
    let (named, elided) = if borrows { ("<'a>", "<'_>") } else { ("", "") };
    let has_secret = record.fields.iter().any(|field| field.doc.secret);

    let mut derives = vec!["Clone", "Eq", "PartialEq"];
    if types.iter().all(|ty| ["i32", "i64", "bool"].contains(&ty.as_str())) {
        derives.extend(["Copy", "Default"]);
    } else if types.iter().all(|ty| ["i32", "i64", "bool", "OpCode", "ErrorCode"].contains(&ty.as_str())) {
        derives.push("Copy");
    }
    derives.extend((!has_secret).then_some("Debug"));
    derives.extend(record.doc.serde.then_some("Hash"));
    derives.sort_unstable();

    writeln!(out, "\n/// {}\n#[derive({})]", record.doc.text, derives.join(", "))?;
    if record.doc.serde {
        writeln!(out, "#[cfg_attr(feature = \"serde\", derive(serde::Serialize, serde::Deserialize))]")?;
    }
    writeln!(out, "pub struct {name}{named} {{")?;
    for ((field, name), ty) in record.fields.iter().zip(&names).zip(&types) {
        writeln!(out, "/// {}\npub {name}: {ty},", field.doc.text)?;
    }
    writeln!(
        out,
        "}}

        impl Encode for {name}{elided} {{
            #[inline]
            fn encoded_len(&self) -> usize {{ {} }}

            #[inline]
            fn encode(&self, out: &mut impl BufMut) {{ {} }}
        }}

        impl<'a> Decode<'a> for {name}{named} {{
            #[inline]
            fn decode(input: &mut Reader<'a>) -> Result<Self, DecodeError> {{ Ok(Self {{ {} }}) }}
        }}",
        each(|name| format!("self.{name}.encoded_len()"), " + "),
        each(|name| format!("self.{name}.encode(out);"), "\n"),
        each(|name| format!("{name}: input.read()?"), ", "),
    )?;
    if has_secret {
        let shown = record.fields.iter().zip(&names).filter(|(field, _)| !field.doc.secret);
        let shown: Vec<String> = shown.map(|(_, name)| format!(".field(\"{name}\", &self.{name})")).collect();
        writeln!(
            out,
            "\nimpl fmt::Debug for {name}{elided} {{
                fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {{
                    f.debug_struct(\"{name}\"){}.finish_non_exhaustive()
                }}
            }}",
            shown.concat()
        )?;
    }
    Ok(format!("{name}{named}"))
}

fn field_type(field: &Field, owned: bool, known: &Known) -> Result<String> {
    let ty = match &field.doc.rust_type {
        Some(ty) => ty.clone(),
        None => rust_type(&field.ty, owned, known)?,
    };
    Ok(if field.doc.nullable { format!("Option<{ty}>") } else { ty })
}

fn rust_type(ty: &Type, owned: bool, known: &Known) -> Result<String> {
    let name = match ty {
        Type::Named(name) => name.as_str(),
        Type::Vector(item) => {
            return Ok(match &**item {
                Type::Named(name) if name == "ustring" => "Strings".to_owned(),
                item if owned => format!("Vec<{}>", rust_type(item, owned, known)?),
                item => format!("Cow<'a, [{}]>", rust_type(item, owned, known)?),
            });
        }
    };
    let ty = match name {
        "boolean" => "bool",
        "int" => "i32",
        "long" => "i64",
        "ustring" if owned => "String",
        "ustring" => "&'a str",
        "buffer" if owned => "Bytes",
        "buffer" => "&'a [u8]",
        _ => known.get(name).with_context(|| format!("unknown type {name}"))?,
    };
    Ok(ty.to_owned())
}

fn snake_case(name: &str) -> String {
    let mut out = String::new();
    for c in name.chars() {
        if c.is_ascii_uppercase() {
            out.push('_');
        }
        out.push(c.to_ascii_lowercase());
    }
    out
}

//! Functions on text. Positions and lengths count code points.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, StringViewArray, StringViewBuilder};
use arrow::compute::kernels::comparison::{contains, ends_with, starts_with};
use arrow::compute::kernels::concat_elements::concat_elements_dyn;
use arrow::datatypes::{DataType, Int64Type};

use super::arithmetic::to_integer;
use super::bind::{Call, mismatch};
use super::pattern::Pattern;
use super::{Bound, Expr, Literal, Value};
use crate::{Result, bail};

/// `function` gets the row and its text, and gives nil by giving nothing.
fn map_rows<'a>(texts: &'a StringViewArray, function: impl Fn(usize, &'a str) -> Option<Cow<'a, str>>) -> ArrayRef {
    let mut builder = StringViewBuilder::with_capacity(texts.len());
    for (row, text) in texts.iter().enumerate() {
        builder.append_option(text.and_then(|text| function(row, text)));
    }
    Arc::new(builder.finish())
}

fn map_text(texts: &StringViewArray, function: fn(&str) -> Cow<'_, str>) -> ArrayRef {
    map_rows(texts, |_, text| Some(function(text)))
}

pub(super) fn bind(call: &Call) -> Result<Option<Bound>> {
    let name = call.name;
    // The arguments at `indices`, as text or, if `bytes_too` and one is binary, as binaries.
    let texts = |indices: &[usize], bytes_too: bool| {
        let args = indices.iter().map(|index| call.arg(*index)).collect::<Result<Vec<_>>>()?;
        let is_binary = |arg: &Bound| matches!(arg.data_type, DataType::BinaryView | DataType::FixedSizeBinary(_));
        if !args
            .iter()
            .all(|arg| matches!(arg.data_type, DataType::Utf8View | DataType::Null) || (bytes_too && is_binary(arg)))
        {
            return Err(mismatch(name, &args));
        }
        let to = if args.iter().any(is_binary) { DataType::BinaryView } else { DataType::Utf8View };
        args.into_iter().map(|arg| arg.widened(&to)).collect::<Result<Vec<_>>>()
    };
    let each = |function: fn(&str) -> Cow<'_, str>| {
        call.arity(1, 1)?;
        Bound::apply(name, texts(&[0], false)?, false, move |args| {
            Ok(map_text(args[0].array.as_string_view(), function))
        })
    };
    let has_pattern = matches!(call.args.get(1), Some(Expr::Literal(Literal::Pattern(_))));
    Ok(Some(match name {
        "matches" | "contains" if has_pattern || name == "matches" => {
            call.arity(2, 2)?;
            Pattern::of(call)?.matches(texts(&[0], false)?)?
        }
        "replace" if has_pattern => {
            call.arity(3, 3)?;
            Pattern::of(call)?.replace(texts(&[0, 2], false)?)?
        }
        "upcase" => each(|text| text.to_uppercase().into())?,
        "downcase" => each(|text| text.to_lowercase().into())?,
        "trim" => each(|text| text.trim().into())?,
        "length" => {
            let [arg] = call.exactly()?;
            length(arg)?
        }
        "starts_with" | "ends_with" | "contains" => {
            call.arity(2, 2)?;
            let kernel = match name {
                "starts_with" => starts_with,
                "ends_with" => ends_with,
                _ => contains,
            };
            Bound::apply(name, texts(&[0, 1], true)?, false, move |args| Ok(Arc::new(kernel(&args[0], &args[1])?)))?
        }
        "concat" => {
            call.arity(2, 2)?;
            Bound::apply("<>", texts(&[0, 1], true)?, false, |args| {
                let args = Value::align(args)?;
                Ok(concat_elements_dyn(&args[0], &args[1])?)
            })?
        }
        "replace" => {
            call.arity(3, 3)?;
            Bound::apply(name, texts(&[0, 1, 2], false)?, false, replace)?
        }
        "substring" => {
            call.arity(2, 3)?;
            let mut args = texts(&[0], false)?;
            for index in 1..call.args.len() {
                let arg = call.arg(index)?;
                if !arg.data_type.is_integer() {
                    return Err(mismatch(name, &[arg]));
                }
                args.push(to_integer(arg, &DataType::Int64)?);
            }
            Bound::apply(name, args, true, substring)?
        }
        _ => return Ok(None),
    }))
}

fn length(arg: Bound) -> Result<Bound> {
    match arg.data_type {
        DataType::Utf8View | DataType::Null => arg.widened(&DataType::Utf8View)?.map("length", false, |array| {
            Ok(Arc::new(Int64Array::from_unary(array.as_string_view(), |text: &str| text.chars().count() as i64)))
        }),
        DataType::BinaryView | DataType::FixedSizeBinary(_) | DataType::List(_) | DataType::FixedSizeList(..) => arg
            .map("length", false, |array| {
                Ok(arrow::compute::cast(&arrow::compute::kernels::length::length(array)?, &DataType::Int64)?)
            }),
        _ => Err(mismatch("length", &[arg])),
    }
}

fn replace(args: &[Value]) -> Result<ArrayRef> {
    let args = Value::align(args)?;
    let (from, to) = (args[1].as_string_view(), args[2].as_string_view());
    Ok(map_rows(args[0].as_string_view(), |row, text| {
        (from.is_valid(row) && to.is_valid(row)).then(|| text.replace(from.value(row), to.value(row)).into())
    }))
}

/// A negative start counts from the end, as in `String.slice/3`.
fn substring(args: &[Value]) -> Result<ArrayRef> {
    let args = Value::align(args)?;
    let (starts, lengths) =
        (args[1].as_primitive::<Int64Type>(), args.get(2).map(|lengths| lengths.as_primitive::<Int64Type>()));
    if lengths.is_some_and(|lengths| lengths.iter().flatten().any(|length| length < 0)) {
        bail!("the length of a substring must not be negative");
    }
    let offset =
        |text: &str, count: i64| text.char_indices().nth(count as usize).map_or(text.len(), |(offset, _)| offset);
    Ok(map_rows(args[0].as_string_view(), |row, text| {
        let start = starts.is_valid(row).then(|| starts.value(row))?;
        let rest = &text[offset(text, if start < 0 { (text.chars().count() as i64 + start).max(0) } else { start })..];
        lengths
            .map_or(Some(rest), |lengths| lengths.is_valid(row).then(|| &rest[..offset(rest, lengths.value(row))]))
            .map(Cow::from)
    }))
}

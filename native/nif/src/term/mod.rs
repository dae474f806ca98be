//! Elixir terms to and from the values of the core.

pub mod calendar;
pub mod expr;
pub mod from_array;
pub mod from_bytes;
pub mod infer;
pub mod to_array;
pub mod types;

use ex_arrow_scan::{Error, Result, invalid};
use rustler::{Atom, Binary, Decoder, Encoder, Env, Term};

pub fn atom<'a>(env: Env<'a>, name: &str) -> Term<'a> {
    Atom::from_str(env, name).expect("our own atoms are short").to_term(env)
}

/// A map with atom keys.
pub fn map<'a>(env: Env<'a>, entries: &[(&str, &dyn Encoder)]) -> Term<'a> {
    let (keys, values): (Vec<_>, Vec<_>) =
        entries.iter().map(|(key, value)| (atom(env, key), value.encode(env))).unzip();
    Term::map_from_term_arrays(env, &keys, &values).expect("the keys differ")
}

pub fn binary<'a>(env: Env<'a>, bytes: &[u8]) -> Term<'a> {
    rustler::NewBinary::from_slice(env, bytes).into()
}

/// Reads parts of a term, with errors that show what was found instead.
pub trait Read<'a>: Copy {
    fn unexpected(self, wanted: &str) -> Error;
    fn read<T: Decoder<'a>>(self, wanted: &str) -> Result<T>;
    /// The value under an atom key.
    fn key(self, name: &str) -> Result<Self>;
    fn is_nil(self) -> bool;
    /// An atom's name or a string.
    fn name(self) -> Result<String>;
    /// A tuple's leading atom and its other elements. An atom is a tag alone.
    fn tagged(self) -> Result<(String, Vec<Self>)>;
    fn items(self) -> Result<Vec<Self>>;
    fn pair(self) -> Result<(Self, Self)>;

    fn text(self) -> Result<String> {
        self.read("a string")
    }

    fn count(self) -> Result<usize> {
        self.read("a non-negative integer")
    }

    fn flag(self) -> Result<bool> {
        self.read("a boolean")
    }

    fn bytes(self) -> Result<&'a [u8]> {
        Ok(self.read::<Binary>("a binary")?.as_slice())
    }

    fn optional<T>(self, read: impl FnOnce(Self) -> Result<T>) -> Result<Option<T>> {
        if self.is_nil() { Ok(None) } else { read(self).map(Some) }
    }

    fn each<T>(self, read: impl FnMut(Self) -> Result<T>) -> Result<Vec<T>> {
        self.items()?.into_iter().map(read).collect()
    }
}

impl<'a> Read<'a> for Term<'a> {
    #[cold]
    fn unexpected(self, wanted: &str) -> Error {
        // Only flat terms are shown: a container may be huge, or hold credentials.
        let found = match self.get_type() {
            rustler::TermType::Binary => {
                self.decode::<&str>().map_or("a binary that is not UTF-8".to_owned(), |text| {
                    format!("{:?}", text.chars().take(60).collect::<String>())
                })
            }
            rustler::TermType::Atom => format!(":{}", self.atom_to_string().unwrap_or_default()),
            rustler::TermType::Float => format!("{:?}", self.decode::<f64>().unwrap_or_default()),
            rustler::TermType::Integer => format!("{self:?}"),
            rustler::TermType::Map if let Ok(module) = self.map_get(rustler::types::atom::__struct__()) => {
                format!("a %{}{{}}", module.atom_to_string().unwrap_or_default().trim_start_matches("Elixir."))
            }
            other => format!("a {other:?}").to_lowercase(),
        };
        invalid!("expected {wanted}, got {found}")
    }

    #[inline]
    fn read<T: Decoder<'a>>(self, wanted: &str) -> Result<T> {
        self.decode().map_err(|_| self.unexpected(wanted))
    }

    fn key(self, name: &str) -> Result<Self> {
        self.map_get(atom(self.get_env(), name)).map_err(|_| self.unexpected(&format!("a map with the key :{name}")))
    }

    #[inline]
    fn is_nil(self) -> bool {
        self.as_c_arg() == rustler::types::atom::nil().as_c_arg()
    }

    fn name(self) -> Result<String> {
        self.atom_to_string().or_else(|_| self.read("a string or an atom"))
    }

    fn tagged(self) -> Result<(String, Vec<Self>)> {
        match rustler::types::tuple::get_tuple(self).as_deref() {
            Ok([tag, rest @ ..]) => Ok((tag.name()?, rest.to_vec())),
            _ => Ok((self.name()?, Vec::new())),
        }
    }

    fn items(self) -> Result<Vec<Self>> {
        let mut items = Vec::with_capacity(self.list_length().map_err(|_| self.unexpected("a list"))?);
        items.extend(self.into_list_iterator().map_err(|_| self.unexpected("a list"))?);
        Ok(items)
    }

    fn pair(self) -> Result<(Self, Self)> {
        self.read("a tuple of two")
    }
}

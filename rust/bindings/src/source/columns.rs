//! Which Arrow types can be read as which kind of feature.

use rfcv_core::data::Number;
use rfcv_core::data::frame::{Chunk, Column, Dictionary, Nulls, Ticks};

use super::arrow::{Array, Field, Plain};
use super::layout::{Kind, MICROSECOND, MILLISECOND};

/// `None` if the column's type does not suit `kind`.
pub fn read_as(field: Field<'_>, kind: Kind) -> Option<Column<'_>> {
    match (kind, field.format().as_bytes()) {
        (Kind::Empty, _) | (_, b"n") => Some(missing(field)),
        (Kind::Text, b"vu") => field.chunks(Array::texts).map(Column::new),
        (Kind::Text, b"C") => dictionary::<u8>(field),
        (Kind::Text, b"S") => dictionary::<u16>(field),
        (Kind::Text, b"I") => dictionary::<u32>(field),
        _ if field.is_dictionary() => None,
        (Kind::Number, b"b") => field.chunks(Array::booleans).map(Column::new),
        (Kind::Number, b"c") => numbers::<i8>(field),
        (Kind::Number, b"C") => numbers::<u8>(field),
        (Kind::Number, b"s") => numbers::<i16>(field),
        (Kind::Number, b"S") => numbers::<u16>(field),
        (Kind::Number, b"i") | (Kind::Date, b"tdD") => numbers::<i32>(field),
        (Kind::Number, b"I") => numbers::<u32>(field),
        (Kind::Number, b"l") | (Kind::Time, b"ttn") => numbers::<i64>(field),
        (Kind::Number, b"L") => numbers::<u64>(field),
        (Kind::Number, b"_pli128") => numbers::<i128>(field),
        (Kind::Number, b"f") => numbers::<f32>(field),
        (Kind::Number, b"g") => numbers::<f64>(field),
        (Kind::Datetime { unit }, &[b't', b's', tick, ..])
        | (Kind::Duration { unit }, &[b't', b'D', tick]) => ticks(field, tick, unit),
        _ => None,
    }
}

pub fn missing(field: Field<'_>) -> Column<'_> {
    Column::new(vec![Chunk { cells: Nulls(field.n_rows()), valid: None }])
}

fn numbers<'a, T: Plain + Number + 'a>(field: Field<'a>) -> Option<Column<'a>> {
    field.chunks(Array::values::<T>).map(Column::new)
}

fn dictionary<'a, T: Plain + Into<u32> + Sync + 'a>(field: Field<'a>) -> Option<Column<'a>> {
    let cells = |array: Array<'a>| {
        Some(Dictionary::new(array.values::<T>()?, array.dictionary()?.texts()?))
    };
    field.is_dictionary().then(|| field.chunks(cells))?.map(Column::new)
}

fn ticks(field: Field<'_>, letter: u8, unit: u32) -> Option<Column<'_>> {
    let tick = match letter {
        b'm' => MILLISECOND,
        b'u' => MICROSECOND,
        b'n' => 1,
        _ => return None,
    };
    if tick == unit {
        return numbers::<i64>(field);
    }
    field.chunks(|array| Some(Ticks { counts: array.values()?, tick, unit })).map(Column::new)
}

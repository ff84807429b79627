//! Finds text columns that a CSV reader got wrong, whose levels are not the categories meant.

use crate::{Error, Result};

/// Up to this many plain numbers may well be codes, held as text on purpose.
const MAX_CODES: usize = 20;
const MISSING_MARKS: [&str; 13] =
    ["", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "\\n", "?", "-", "."];

/// How one number is written.
#[derive(Clone, Copy, Default)]
struct Spelling {
    has_leading_zero: bool,
    has_decimal_point: bool,
    has_decimal_comma: bool,
    /// A thousands separator, a unit, a currency or percent sign, or a typographic minus.
    is_formatted: bool,
}

impl Spelling {
    fn of(text: &str) -> Option<Self> {
        let bare = text.trim_matches(['$', '€', '£', '¥', '%', '−', ' ', '\u{a0}']);
        let digits = bare.strip_prefix(['-', '+']).unwrap_or(bare);
        if !digits.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
            return None;
        }
        let spelled = |point: char| {
            let (whole, fraction) = digits.split_once(point).unwrap_or((digits, ""));
            let mut groups = whole.split([',', '.', ' ', '\'', '\u{a0}', '\u{202f}']);
            let first = groups.next()?;
            let rest: Vec<&str> = groups.collect();
            let is_grouped = first.len() <= 3 && rest.iter().all(|group| group.len() == 3);
            let number = match fraction {
                "" => format!("{first}{}", rest.concat()),
                _ => format!("{first}{}.{fraction}", rest.concat()),
            };
            ((rest.is_empty() || is_grouped) && number.parse::<f64>().is_ok()).then_some(Self {
                has_leading_zero: first.len() > 1 && first.starts_with('0'),
                has_decimal_point: point == '.' && !fraction.is_empty(),
                has_decimal_comma: point == ',' && !fraction.is_empty(),
                is_formatted: bare != text || !rest.is_empty(),
            })
        };
        spelled('.')
            .filter(|as_is| !as_is.is_formatted)
            .or_else(|| spelled(','))
            .or_else(|| spelled('.'))
    }
}

/// Fails if `texts`, a column's distinct values in order, look misread.
pub(super) fn check(name: &str, texts: &[String]) -> Result<()> {
    refuse_numbers(name, texts)?;
    let is_level = |text: &str| texts.binary_search_by(|level| level.as_str().cmp(text)).is_ok();
    let has_twin =
        |text: &&String| !text.trim().is_empty() && text.trim() != *text && is_level(text.trim());
    // A stray twin in a long list of names changes nothing.
    let are_common = texts.iter().filter(has_twin).count() * 20 >= texts.len();
    match texts.iter().find(has_twin).filter(|_| are_common) {
        None => Ok(()),
        Some(text) => Err(Error::Invalid(format!(
            "column {name} holds both {text:?} and {:?}, which would be two categories. Trim it \
             with .str.strip_chars(), or if they do differ, pass categorical_features=[{name}]",
            text.trim()
        ))),
    }
}

/// The unit after the middle value, as in "12 kg". A few such values may well be categories.
fn unit_of(texts: &[String]) -> Option<&str> {
    let text = texts.get(texts.len() / 2).filter(|_| texts.len() > MAX_CODES)?.trim();
    let number = text.trim_end_matches(|last: char| !last.is_ascii_digit());
    Some(&text[number.len()..]).filter(|unit| !unit.is_empty())
}

fn refuse_numbers(name: &str, texts: &[String]) -> Result<()> {
    let (mut marks, mut words, mut numbers) = (Vec::new(), Vec::new(), Vec::new());
    let unit = unit_of(texts);
    for text in texts {
        let trimmed = text.trim();
        if MISSING_MARKS.iter().any(|mark| mark.eq_ignore_ascii_case(trimmed)) {
            marks.push(text);
        } else if let Some(spelling) = Spelling::of(trimmed) {
            numbers.push((text, spelling));
        } else if let Some(spelling) =
            unit.and_then(|unit| Spelling::of(trimmed.strip_suffix(unit)?))
        {
            numbers.push((text, Spelling { is_formatted: true, ..spelling }));
        } else {
            words.push(text);
        }
        if words.len() * 10 > texts.len() {
            return Ok(());
        }
    }
    let example = |is_such: fn(&Spelling) -> bool| {
        numbers.iter().find(|(_, spelling)| is_such(spelling)).map(|&(text, _)| text)
    };
    let has_fractions = example(|it| it.has_decimal_point || it.has_decimal_comma).is_some();
    let may_have_words = has_fractions && numbers.len() > MAX_CODES;
    if numbers.len() < 2
        || example(|it| it.has_leading_zero).is_some()
        || !(words.is_empty() || may_have_words)
    {
        return Ok(());
    }

    let mut remedies = Vec::new();
    let not_numbers: Vec<_> = marks.iter().chain(&words).take(5).collect();
    if !not_numbers.is_empty() {
        remedies.push(format!("read the file with null_values={not_numbers:?}"));
    }
    if let Some(text) = example(|it| it.has_decimal_comma) {
        remedies.push(format!("read the file with decimal_comma=True if {text:?} is a fraction, or else remove the commas with .str.replace_all()"));
    }
    if let Some(text) = example(|it| it.is_formatted) {
        remedies
            .push(format!("remove the symbols in {text:?} with .str.replace_all() and cast it"));
    }
    if let Some((text, _)) = numbers.iter().find(|(text, _)| text.trim() != *text) {
        remedies
            .push(format!("trim values like {text:?} with .str.strip_chars().cast(pl.Float64)"));
    }
    if remedies.is_empty() {
        if numbers.len() <= MAX_CODES {
            return Ok(());
        }
        remedies.push("read the file with infer_schema_length=None or .cast(pl.Float64)".into());
    }
    Err(Error::Invalid(format!(
        "column {name} holds numbers as text, so each of its {} values would be a category of its \
         own. To use them as numbers, {}. If they are categories, pass \
         categorical_features=[{name}]",
        texts.len(),
        remedies.join(", and "),
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn complaint(texts: impl IntoIterator<Item = impl ToString>) -> Option<String> {
        let mut texts: Vec<_> = texts.into_iter().map(|text| text.to_string()).collect();
        texts.sort_unstable();
        check("'x'", &texts).err().map(|error| error.to_string())
    }

    #[test]
    fn each_cause_gets_its_remedy() {
        for (texts, remedy) in [
            (["1", "2", "NA"], r#"null_values=["NA"]"#),
            (["Oslo", "Oslo ", "Bergen"], "strip_chars"),
            (["1,5", "2", "1.234,5"], "decimal_comma=True"),
            ([" 1.5", "2", "-3e4"], "strip_chars"),
            (["$1.50", "1,234.5", "7%"], "replace_all"),
        ] {
            assert!(complaint(texts).unwrap().contains(remedy), "{texts:?}");
        }
        assert!(complaint(0..21).unwrap().contains("cast(pl.Float64)"));
        assert!(complaint((0..21).map(|n| format!("{n} kg"))).unwrap().contains("replace_all"));
        let with_a_word = (0..30).map(|whole| format!("{whole}.5")).chain(["oops".into()]);
        assert!(complaint(with_a_word).unwrap().contains("oops"));
    }

    #[test]
    fn codes_and_words_are_left_alone() {
        assert_eq!(complaint(0..20), None);
        assert_eq!(complaint((0..500).map(|code| format!("{code:05}"))), None);
        assert_eq!(complaint((0..50).map(|code| code.to_string()).chain(["12b".into()])), None);
        assert_eq!(complaint((1..29).map(|day| format!("2024-01-{day}"))), None);
        assert_eq!(complaint((1..29).map(|patch| format!("1.2.{patch}"))), None);
        assert_eq!(complaint(["1", "2", "3+", "NA"]), None);
        assert_eq!(complaint([" 36 months", " 60 months"]), None);
        assert_eq!(complaint(["NA", "None", ""]), None);
    }
}

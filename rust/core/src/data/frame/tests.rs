use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::data::{Levels, MISSING, NumericLevels, Scale, UNSEEN, level_key};

fn pack(bits: impl IntoIterator<Item = bool>) -> Vec<u8> {
    let bits: Vec<bool> = bits.into_iter().collect();
    let byte = |bits: &[bool]| bits.iter().rev().fold(0, |byte, &bit| byte << 1 | u8::from(bit));
    bits.chunks(8).map(byte).collect()
}

fn views_of(texts: &[String]) -> (Vec<View>, Vec<u8>) {
    let mut buffer = Vec::new();
    let view = |text: &String| {
        let mut view = (text.len() as u32).to_le_bytes().to_vec();
        view.extend(text.bytes());
        if text.len() > 12 {
            view.truncate(8);
            view.extend([0, buffer.len() as u32].map(u32::to_le_bytes).concat());
            buffer.extend(text.bytes());
        }
        view.resize(16, 0);
        View::try_from(view).unwrap()
    };
    (texts.iter().map(view).collect(), buffer)
}

fn frame_of<'a>(cells: impl Cells + 'a) -> Frame<'a> {
    Frame::new(vec![Column::new(vec![Chunk { cells, valid: None }])]).unwrap()
}

fn keys(source: &impl Source, feature: &Feature, first_row: usize) -> Vec<Key> {
    let mut keys = vec![0; source.n_rows() - first_row];
    source.read(0, feature, first_row, &mut keys);
    keys
}

/// Texts of every length that differ, if at all, in one byte.
fn near_twins() -> impl Strategy<Value = String> {
    (0..40usize, 0..40usize, prop::sample::select(vec!['b', '\0'])).prop_map(|(len, at, other)| {
        (0..len).map(|index| if index == at { other } else { 'a' }).collect()
    })
}

proptest! {
    #[test]
    fn text_gets_its_position_among_the_levels(
        known in vec(near_twins(), 0..300),
        texts in vec(near_twins(), 1..300),
        max_len in prop::sample::select(vec![12, 40]),
    ) {
        let texts: Vec<_> = texts.into_iter().filter(|text| text.len() <= max_len).collect();
        let levels = Arc::new(Levels::new(known));
        let key = |text| levels.texts().binary_search(text).map_or(UNSEEN, level_key);
        let expected: Vec<_> = texts.iter().map(key).collect();

        let feature = Feature::Categorical(Arc::clone(&levels));
        let (views, buffer) = views_of(&texts);
        let buffers = [buffer.as_slice()].into_iter().filter(|buffer| !buffer.is_empty());
        let cells = || Texts { views: &views, buffers: buffers.clone().collect() };
        prop_assert_eq!(&keys(&frame_of(cells()), &feature, 0), &expected);
        let codes: Vec<u32> = (0..texts.len() as u32).collect();
        prop_assert_eq!(&keys(&frame_of(Dictionary::new(&codes, cells())), &feature, 0), &expected);
    }

    #[test]
    fn chunks_offsets_and_nulls_read_as_the_plain_cells(
        cells in vec(any::<Option<i16>>(), 1..200),
        cuts in vec(any::<prop::sample::Index>(), 0..5),
        first_row in any::<prop::sample::Index>(),
    ) {
        let values: Vec<i16> = cells.iter().map(|cell| cell.unwrap_or(7)).collect();
        let valid = pack(cells.iter().map(Option::is_some));
        let mut ends: Vec<_> = cuts.iter().map(|cut| cut.index(cells.len())).collect();
        ends.extend([0, cells.len()]);
        ends.sort_unstable();
        let chunks = ends.windows(2).map(|ends| Chunk {
            cells: &values[ends[0]..ends[1]],
            valid: Some(Bits::new(&valid, ends[0], ends[1] - ends[0])),
        });
        let frame = Frame::new(vec![Column::new(chunks.collect())]).unwrap();

        let first_row = first_row.index(cells.len());
        let key = |cell: &Option<i16>| cell.map_or(MISSING, |v| Scale::Float.key_of_float(v.into()));
        let expected: Vec<_> = cells[first_row..].iter().map(key).collect();
        prop_assert_eq!(keys(&frame, &frame.describe(0).unwrap(), first_row), expected);
    }
}

#[test]
fn a_fraction_is_not_the_large_integer_level_above_it() {
    let marked: Arc<[bool]> = Arc::from([true]);
    let integers = [3, i64::MAX];
    let feature = NumericLevels::new(frame_of(&integers[..]), marked.clone()).describe(0).unwrap();
    let floats = [2.5, 3.0, f64::NAN];
    let source = NumericLevels::new(frame_of(&floats[..]), marked);
    assert_eq!(keys(&source, &feature, 0), [UNSEEN, level_key(0), MISSING]);
}

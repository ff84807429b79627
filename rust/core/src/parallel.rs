//! Parallel loops that never touch rayon's global pool, which hangs in a forked child.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use crate::Result;

/// The size of the pool that this thread belongs to, or 1 outside any.
pub fn n_threads() -> usize {
    rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads())
}

/// Cuts `range` into consecutive pieces of `size`. The last may be shorter.
pub fn chunks(
    range: Range<usize>,
    size: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> + Send {
    let end = range.end;
    range.step_by(size).map(move |start| start..end.min(start + size))
}

/// Yields the first item of every list, then the second of every list, and so on. Applied to the
/// `chunks_mut` of several arrays, it gives each job its part of all of them.
pub fn side_by_side<I: Iterator>(lists: impl Iterator<Item = I>) -> Vec<Vec<I::Item>> {
    let mut lists: Vec<I> = lists.collect();
    let next = || lists.iter_mut().map(Iterator::next).collect::<Option<Vec<_>>>();
    std::iter::from_fn(next).take_while(|items| !items.is_empty()).collect()
}

/// Runs two jobs, side by side if a thread is free.
pub fn join<A: Send, B: Send>(
    one: impl FnOnce() -> A + Send,
    other: impl FnOnce() -> B + Send,
) -> (A, B) {
    if n_threads() > 1 { rayon::join(one, other) } else { (one(), other()) }
}

/// Applies `work` to each item and returns the results in order, or an error that one gave.
pub fn map<I, T>(items: I, work: impl Fn(I::Item) -> Result<T> + Sync) -> Result<Vec<T>>
where
    I: IntoIterator<Item: Send, IntoIter: Send>,
    T: Send,
{
    map_with(items, || (), |(), item| work(item))
}

/// As [`map`], with scratch space made once per worker.
///
/// Workers take items one at a time, so no more items are under way than there are threads,
/// however deeply these loops nest.
pub fn map_with<I, S, T>(
    items: I,
    scratch: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, I::Item) -> Result<T> + Sync,
) -> Result<Vec<T>>
where
    I: IntoIterator<Item: Send, IntoIter: Send>,
    T: Send,
{
    let items = items.into_iter();
    let n_workers = n_threads().min(items.size_hint().1.unwrap_or(usize::MAX));
    if n_workers <= 1 {
        let mut space = None;
        return items.map(|item| work(space.get_or_insert_with(&scratch), item)).collect();
    }
    let queue = Mutex::new(Some(items.enumerate()));
    let lock = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    let next = || lock().as_mut()?.next();
    let drain = |_| {
        let mut space = None;
        std::iter::from_fn(next)
            .map(|(index, item)| Ok((index, work(space.get_or_insert_with(&scratch), item)?)))
            .collect::<Result<Vec<_>>>()
            .inspect_err(|_| *lock() = None)
    };
    let shares =
        (0..n_workers).into_par_iter().with_max_len(1).map(drain).collect::<Result<Vec<_>>>()?;
    let mut results: Vec<_> = shares.into_iter().flatten().collect();
    results.sort_by_key(|&(index, _)| index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

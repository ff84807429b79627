use aligned_vec::{AVec, ConstAlign};

/// Scratch space that starts on a cache line, so that no whole vector in it straddles two.
#[derive(Debug)]
pub struct Buffer<T>(AVec<T, ConstAlign<64>>);

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self(AVec::new(64))
    }
}

impl<T: Clone + Default> Buffer<T> {
    /// Appends zeros until there are at least `len` elements.
    #[inline(always)]
    pub fn grow_to(&mut self, len: usize) {
        if self.len() < len {
            self.grow(len);
        }
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        self.0.resize(len, T::default());
    }
}

impl<T> std::ops::Deref for Buffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> std::ops::DerefMut for Buffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

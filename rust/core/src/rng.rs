//! Keyed randomness. The output is frozen: a seed means the same model in every release.

/// The SplitMix64 generator, with independent streams derived by key.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rng(u64);

impl Rng {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// A stream that depends only on this one's state and on `key`.
    #[inline]
    pub fn stream(self, key: u64) -> Self {
        Self(mix(self.0 ^ key.wrapping_add(1).wrapping_mul(0xd1b5_4a32_d192_ed03)))
    }

    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        mix(self.0)
    }

    /// Uniform in `0..bound`, with a bias below `bound / 2^64`.
    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.next_u64()) * bound as u128) >> 64) as usize
    }

    /// Uniform in `[0, 1)`.
    #[inline]
    pub fn unit(&mut self) -> f64 {
        (self.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Close to a standard normal: the sum of four uniform numbers, with mean 0 and variance 1.
    #[inline]
    pub fn bell(&mut self) -> f64 {
        let bits = self.next_u64();
        let sum: u32 = [0, 16, 32, 48].map(|shift| u32::from((bits >> shift) as u16)).iter().sum();
        (f64::from(sum) - 2.0 * 65_535.0) * (3f64.sqrt() / 65_536.0)
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        self.choose(items, items.len());
    }

    /// Moves a uniform sample of `count` items to the front, in random order.
    pub fn choose<T>(&mut self, items: &mut [T], count: usize) {
        for next in 0..count {
            items.swap(next, next + self.below(items.len() - next));
        }
    }
}

#[inline]
fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

#[cfg(test)]
mod tests {
    use super::Rng;

    #[test]
    fn matches_the_published_splitmix64_vector() {
        let mut rng = Rng::new(1_234_567);
        let expected =
            [6_457_827_717_110_365_317, 3_203_168_211_198_807_973, 9_817_491_932_198_370_423];
        assert_eq!(expected.map(|_| rng.next_u64()), expected);
    }
}

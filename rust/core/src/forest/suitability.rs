//! Checks that a model's settings suit the data that it is to be fitted on.

use super::{Params, Task};
use crate::data::{Dataset, Feature, Outcomes, Target};
use crate::tree::{Monotonic, Voting};
use crate::{Result, ensure};

impl Params {
    pub fn ensure_suit(&self, dataset: &Dataset) -> Result<()> {
        let (schema, outcomes) = (dataset.schema(), dataset.outcomes());
        ensure!(
            !self.criterion.is_rate() || outcomes.all_values(|value| value >= 0.0),
            "criterion='poisson' is for counts and rates, but y has negative values; use 'squared_error'"
        );
        if let Target::Several { .. } = outcomes.target {
            self.ensure_suit_several_targets(outcomes)?;
        }
        if self.monotonic_cst.is_empty() {
            return Ok(());
        }
        ensure!(
            self.monotonic_cst.len() == schema.len(),
            "monotonic_cst needs an entry for each feature"
        );
        let mut features = schema.iter().zip(&self.monotonic_cst);
        ensure!(
            features
                .all(|(feature, &its)| its == Monotonic::Free
                    || matches!(feature, Feature::Ordered(_))),
            "monotonic_cst cannot constrain a categorical feature, whose levels have no order"
        );
        ensure!(
            !matches!(outcomes.target, Target::Classes { n_classes: 3.., .. }),
            "monotonic_cst needs a number to predict, or two classes: with more, no one probability rises or falls"
        );
        Ok(())
    }

    fn ensure_suit_several_targets(&self, outcomes: &Outcomes) -> Result<()> {
        let bagging = self.ensemble.bagging();
        let unsuited = [
            (!self.monotonic_cst.is_empty(), "monotonic_cst, which is about one prediction"),
            (
                self.class_weight.is_some(),
                "class_weight, since a row has a class in each; use sample_weight",
            ),
            (bagging.calibrate, "calibrate=True, which fits the classes of one target"),
            (bagging.voting == Voting::Hard, "voting='hard', in which a tree votes for one class"),
        ];
        for (is_set, what) in unsuited {
            ensure!(!is_set, "a model of several targets cannot take {what}");
        }
        ensure!(
            Task::of_criterion(self.criterion) == Task::Regression
                || outcomes.all_values(|value| value == 0.0 || value == 1.0),
            "each of a classifier's several targets must be 0 or 1"
        );
        Ok(())
    }
}

"""Cross-validate a forest on the built-in data, and print the report."""

import rfcv

tosses = rfcv.datasets.coin_toss()
forest = rfcv.RandomForestClassifier(min_samples_leaf=20)
print(rfcv.cross_validate(forest, tosses, "response", cv=10))

"""Why cross-validate: three trees and a forest on data whose best possible accuracy is 69.1%."""

import rfcv

tosses = rfcv.datasets.coin_toss()
train, test = rfcv.train_test_split(tosses, test_size=0.2, stratify="response")

pruned = {"min_samples_split": 10, "min_samples_leaf": 3, "cp": 0.01}
trees = {
    "too deep": rfcv.DecisionTreeClassifier(features=["inst"]),
    "useless columns": rfcv.DecisionTreeClassifier(**pruned),
    "simple": rfcv.DecisionTreeClassifier(features=["inst"], **pruned),
}
print(rfcv.compare(trees, train, "response", cv=10, scoring="accuracy", test=test), end="\n\n")

forest = rfcv.RandomForestClassifier(min_samples_leaf=20)
print(rfcv.cross_validate(forest, train, "response", cv=10, scoring="accuracy"), end="\n\n")

forest.fit(train, "response")
print(f"One fit of the forest: {forest.oob_score_:.3f} out of bag, ", end="")
print(f"{forest.score(test, 'response'):.3f} on the hold-out rows.")

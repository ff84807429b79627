"""The estimators: their parameters, and the methods that users call."""

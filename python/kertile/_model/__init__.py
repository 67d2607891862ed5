"""The Regressors' model. Each stage is a function that fits, and a frozen result that predicts."""

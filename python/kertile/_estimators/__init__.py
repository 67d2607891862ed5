"""The public estimators: scikit-learn's conventions around the solvers and the model."""

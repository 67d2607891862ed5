"""The stages that both Regressors share. `model.py` joins them; docs/method.md explains them."""

"""Specialist predictors, transition classifiers and counterfactual explanations."""

"""The one reader of formulas and equations."""

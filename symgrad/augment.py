"""Ready-made functions for `fit(augment=...)`. Every generated module has them too."""

from symgrad.runtime.training.augment import noise, shifts

__all__ = ["noise", "shifts"]

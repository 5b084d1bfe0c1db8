"""The steps that the reader has written so far."""

from symgrad.language.reader.tensors import StepList

__all__ = ["StepList"]

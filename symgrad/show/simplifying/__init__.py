"""Derivatives as a person would write them. Every rule here is an identity, so none can change a value."""

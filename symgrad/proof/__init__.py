"""Evidence that a gradient is right: symbolic proofs and numerical tests."""

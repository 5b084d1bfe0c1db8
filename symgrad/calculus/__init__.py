"""The primitives' rules, the one reverse rule, and rewriting for stability."""

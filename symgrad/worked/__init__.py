"""A derivation at actual numbers: where they come from, what they lead to, and how a page shows them."""

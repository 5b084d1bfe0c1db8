"""What to tell someone whose formula is wrong. Each hint is tested before it is given."""

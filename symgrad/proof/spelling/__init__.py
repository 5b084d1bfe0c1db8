"""What people type, and what symgrad prints, turned into trees of the language of equations."""

"""What users write: layers, losses, equations and files, and the programs that they stand for."""

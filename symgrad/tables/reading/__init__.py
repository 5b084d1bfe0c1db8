"""From a file or a frame to columns of numbers, dates and labels."""

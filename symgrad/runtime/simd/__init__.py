"""Python that writes vector machine code as it runs."""

"""The one form that every model is put in, and what can be said of any program in it."""

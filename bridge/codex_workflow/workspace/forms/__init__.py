"""Short or readable forms of files. A name alone hides nothing: what does not fit its form is shown."""
